/* The little that we use of CPython's stable ABI and of NumPy 2's, so that no header is needed. */
#include <stddef.h>
#include <stdint.h>

/* What comes before the type differs between builds of Python. support.py gives the size. */
typedef struct PyObject {
    char counts[TS_OBJECT_BYTES - sizeof(void *)];
    struct PyObject *type;
} PyObject;
typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *, PyObject *const *, intptr_t);
    int flags;
    const char *doc;
} PyMethodDef;

enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_FASTCALL = 0x80, Py_LE = 1, Py_EQ = 2 };
enum { LIST_SUBCLASS = 1 << 25, TUPLE_SUBCLASS = 1 << 26 };

extern PyObject _Py_NoneStruct, _Py_TrueStruct, _Py_FalseStruct, PyFloat_Type, PyList_Type, *PyExc_TypeError;

extern PyObject PyLong_Type, PyComplex_Type, PyBool_Type, PyDict_Type, PyTuple_Type;
extern PyObject *PyExc_Exception, *PyExc_AttributeError, *PyExc_ValueError;

void Py_DecRef(PyObject *);
void *PyEval_SaveThread(void), PyEval_RestoreThread(void *);
int PyErr_CheckSignals(void), PyErr_ExceptionMatches(PyObject *);
PyObject *Py_NewRef(PyObject *), *PyErr_Occurred(void), *PyErr_NoMemory(void);
void PyErr_Clear(void), PyErr_SetString(PyObject *, const char *);
void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
void PyErr_NormalizeException(PyObject **, PyObject **, PyObject **);
void PyErr_Restore(PyObject *, PyObject *, PyObject *);
PyObject *PyBool_FromLong(long), *PyFloat_FromDouble(double), *PyComplex_FromDoubles(double, double);
PyObject *PyLong_FromLongLong(long long), *PyLong_FromUnsignedLongLong(unsigned long long);
int PyObject_IsTrue(PyObject *);
long long PyLong_AsLongLong(PyObject *), PyLong_AsLongLongAndOverflow(PyObject *, int *);
unsigned long long PyLong_AsUnsignedLongLongMask(PyObject *);
double PyFloat_AsDouble(PyObject *);
double PyComplex_RealAsDouble(PyObject *), PyComplex_ImagAsDouble(PyObject *);
PyObject *PyTuple_New(intptr_t), *PyTuple_GetItem(PyObject *, intptr_t);
PyObject *PyList_New(intptr_t), *PySequence_Tuple(PyObject *);
unsigned long PyType_GetFlags(PyObject *);
intptr_t PyTuple_Size(PyObject *), PyList_Size(PyObject *), PyDict_Size(PyObject *);
PyObject *PyList_GetItem(PyObject *, intptr_t), *PyUnicode_InternFromString(const char *);
PyObject *PyObject_GetAttr(PyObject *, PyObject *), *PyObject_GenericGetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetItem(PyObject *, PyObject *), *PyObject_RichCompare(PyObject *, PyObject *, int);
intptr_t PyObject_Size(PyObject *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
int PyTuple_SetItem(PyObject *, intptr_t, PyObject *), PyList_SetItem(PyObject *, intptr_t, PyObject *);
int PyList_Append(PyObject *, PyObject *);
PyObject *PyDict_New(void), *PyDict_GetItem(PyObject *, PyObject *);
PyObject *PyDict_GetItemWithError(PyObject *, PyObject *);
int PyDict_GetItemRef(PyObject *, PyObject *, PyObject **); /* From Python 3.13 on. */
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
PyObject *PyObject_Vectorcall(PyObject *, PyObject *const *, size_t, PyObject *);
PyObject *PyObject_VectorcallMethod(PyObject *, PyObject *const *, size_t, PyObject *);
PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *), *PyDescr_NewMethod(PyObject *, PyMethodDef *);
PyObject *PyCapsule_New(void *, const char *, void (*)(PyObject *)), *PyLong_FromVoidPtr(void *);
void *PyCapsule_GetPointer(PyObject *, const char *), *PyLong_AsVoidPtr(PyObject *);

typedef struct {
    PyObject head;
    char *data;
    int ndim;
    intptr_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
    void *weak_references, *buffer_info;
    PyObject *memory_handler;
} ndarray;

typedef struct {
    PyObject head, *scalar_class;
    char codes[4];
    int number;
    uint64_t flags;
    intptr_t item_size;
} dtype_object;

static inline intptr_t item_size(const ndarray *array) { return ((dtype_object *)array->dtype)->item_size; }

typedef struct {
    char name[127];
    uint8_t version;
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *, size_t);
} memory_handler;

enum { OWNS_DATA = 0x4, ALIGNED = 0x100, WRITEABLE = 0x400, UINT8 = 2, C_ORDER = 0, FORTRAN_ORDER = 1 };

static void **numpy_api;

#define NDARRAY ((PyObject *)numpy_api[2])
#define PyArray_DescrFromType ((PyObject * (*)(int)) numpy_api[45])
#define PyArray_Scalar ((PyObject * (*)(const void *, PyObject *, PyObject *)) numpy_api[60])
#define PyArray_NewCopy ((PyObject * (*)(ndarray *, int)) numpy_api[85])
#define PyArray_NewFromDescr                                                                     \
    ((ndarray * (*)(PyObject *, PyObject *, int, const intptr_t *, const intptr_t *, void *, int, \
                    PyObject *)) numpy_api[94])
#define PyArray_EquivTypes ((unsigned char (*)(PyObject *, PyObject *))numpy_api[182])
#define PyArray_SetBaseObject ((int (*)(ndarray *, PyObject *))numpy_api[282])
