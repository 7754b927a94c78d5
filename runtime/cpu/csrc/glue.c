/* Interprets glue: straight-line code on Python objects, which tests guards and builds results
   without a Python frame. glue.py describes each instruction, and writes the code. */

enum { /* As `Op`. */
    OP_ITEM, OP_GET, OP_ATTRIBUTE, OP_FIELD, OP_CALL, OP_METHOD, OP_CALL_IF_TYPE, OP_TUPLE, OP_SCALAR,
    OP_HAS_TYPE, OP_IS, OP_TRUTH, OP_EQUALS, OP_BETWEEN, OP_HAS_LENGTH, OP_DISTINCT,
};
enum { PARAMETERS = 2 };

/* An operand is the number of a register. The constants have the negative ones. Then come the
   parameters, and one register for each instruction that is not a test. */
typedef struct { int op, number, count, first_operand; } ts_instruction;

typedef struct {
    const ts_instruction *code;
    const int *operands;
    PyObject *const *constants; /* From the lowest register up. */
    PyObject *owner, *miss; /* The first keeps the constants alive. */
    int length, guarded; /* Of the code; and of its first part, in which an `Exception` is a miss. */
    int constant_count, value_count, result;
} ts_glue;

static PyObject *get_entry(PyObject *owner, PyObject *key, PyObject *otherwise, PyObject *get) {
    if (owner->type != &PyDict_Type)
        return PyObject_VectorcallMethod(get, (PyObject *[]){owner, key, otherwise}, 3, NULL);
#if TS_FREE_THREADED
    PyObject *found;
    return PyDict_GetItemRef(owner, key, &found) ? found : Py_NewRef(otherwise);
#else
    PyObject *found = PyDict_GetItemWithError(owner, key);
    return found ? Py_NewRef(found) : PyErr_Occurred() ? NULL : Py_NewRef(otherwise);
#endif
}

static PyObject *get_field(PyObject *owner, PyObject *name, PyObject *otherwise) {
    PyObject *found = PyObject_GenericGetAttr(owner, name);
    if (found || !(PyErr_ExceptionMatches(PyExc_AttributeError) || PyErr_ExceptionMatches(PyExc_ValueError)))
        return found;
    PyErr_Clear();
    return Py_NewRef(otherwise);
}

static PyObject *new_scalar(PyObject *number, PyObject *dtype, int code) {
    union { double d; float f; int64_t q; } element;
    if (code == 'd' && number->type == &PyFloat_Type) element.d = PyFloat_AsDouble(number);
    else if (code == 'f' && number->type == &PyFloat_Type) element.f = PyFloat_AsDouble(number);
    else if (code == 'q' && number->type == &PyLong_Type) element.q = PyLong_AsLongLong(number);
    else return PyObject_Vectorcall(((dtype_object *)dtype)->scalar_class, &number, 1, NULL);
    return PyErr_Occurred() ? NULL : PyArray_Scalar(&element, dtype, NULL);
}

/* The instructions that take any number of operands. */
static PyObject *compute_from_all(int op, PyObject *const *registers, const int *operands, int count) {
    PyObject *all[count + 1];
    for (int k = 0; k < count; k++) all[k] = registers[operands[k]];
    if (op == OP_CALL) return PyObject_Vectorcall(all[0], all + 1, count - 1, NULL);
    if (op == OP_METHOD) return PyObject_VectorcallMethod(all[0], all + 1, count - 1, NULL);
    PyObject *tuple = PyTuple_New(count);
    for (int k = 0; tuple && k < count; k++) PyTuple_SetItem(tuple, k, Py_NewRef(all[k]));
    return tuple;
}

static int count_distinct(PyObject *const *registers, const int *operands, int count) {
    int distinct = 0;
    for (int k = 0, first; k < count; distinct += first == k++)
        for (first = 0; registers[operands[first]] != registers[operands[k]];) first++;
    return distinct;
}

/* Like every test, it is false if it has raised. */
static bool compares(PyObject *a, PyObject *b, int comparison) {
    PyObject *answer = PyObject_RichCompare(a, b, comparison);
    bool is_true = answer == &_Py_TrueStruct || (answer && PyObject_IsTrue(answer) > 0);
    Py_DecRef(answer);
    return is_true;
}

static bool is_between(PyObject *value, PyObject *low, PyObject *high, int sure_bits) {
    if (sure_bits && value->type == &PyLong_Type) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow && !((number < 0 ? ~number : number) >> sure_bits)) return true;
    }
    return compares(low, value, Py_LE) && compares(value, high, Py_LE);
}

static PyObject *run_glue(const ts_glue *glue, PyObject *first, PyObject *second) {
    PyObject *frame[glue->constant_count + glue->value_count], **registers = frame + glue->constant_count;
    memcpy(frame, glue->constants, glue->constant_count * sizeof *frame);
    registers[0] = first, registers[1] = second;
    PyObject **next = registers + PARAMETERS, *owned[glue->value_count], *result = NULL;
    int owned_count = 0;
    const ts_instruction *at = glue->code, *end = at + glue->length;
    for (; at < end; at++) {
        const int *operands = glue->operands + at->first_operand;
#define X(k) registers[operands[k]]
#define TEST(holds) if (holds) continue; else goto stop
        PyObject *value;
        switch (at->op) {
        case OP_HAS_TYPE: TEST(X(0)->type == X(1));
        case OP_IS: TEST((X(0) == X(1)) == at->number);
        case OP_TRUTH: TEST(PyObject_IsTrue(X(0)) == at->number);
        case OP_EQUALS: TEST(compares(X(0), X(1), Py_EQ));
        case OP_BETWEEN: TEST(is_between(X(0), X(1), X(2), at->number));
        case OP_HAS_LENGTH: TEST(PyObject_Size(X(0)) == at->number);
        case OP_DISTINCT: TEST(count_distinct(registers, operands, at->count) == at->number);
        case OP_ITEM:
            if (X(0)->type == &PyTuple_Type && at->number >= 0) { /* The tuple keeps the item alive. */
                TEST((*next++ = PyTuple_GetItem(X(0), at->number)));
            }
            value = PyObject_GetItem(X(0), X(1));
            break;
        case OP_GET: value = get_entry(X(0), X(1), X(2), X(3)); break;
        case OP_ATTRIBUTE: value = PyObject_GetAttr(X(0), X(1)); break;
        case OP_FIELD: value = get_field(X(0), X(1), X(2)); break;
        case OP_SCALAR: value = new_scalar(X(0), X(1), at->number); break;
        case OP_CALL_IF_TYPE:
            value = X(0)->type == X(1) ? PyObject_Vectorcall(X(2), &X(0), 1, NULL) : Py_NewRef(X(0));
            break;
        default: value = compute_from_all(at->op, registers, operands, at->count);
        }
#undef X
#undef TEST
        if (!value) break;
        *next++ = owned[owned_count++] = value;
    }
stop:
    if (at == end) {
        result = Py_NewRef(registers[glue->result]);
    } else if (!PyErr_Occurred() || (at < glue->code + glue->guarded && PyErr_ExceptionMatches(PyExc_Exception))) {
        PyErr_Clear();
        result = Py_NewRef(glue->miss);
    }
    while (owned_count) Py_DecRef(owned[--owned_count]);
    return result;
}

static PyObject *call_glue(PyObject *self, PyObject *const *given, intptr_t count) {
    if (count == PARAMETERS) return run_glue(PyLong_AsVoidPtr(self), given[0], given[1]);
    PyErr_SetString(PyExc_TypeError, "glue takes two arguments");
    return NULL;
}

/* A Python function that runs `glue`. It holds `owner`, which must keep `glue` alive. */
PyObject *ts_link(ts_glue *glue, PyObject *owner) {
    static PyMethodDef method = {"glue", call_glue, METH_FASTCALL, NULL};
    PyObject *self = PyLong_FromVoidPtr(glue);
    PyObject *function = self ? PyCFunction_NewEx(&method, self, owner) : NULL;
    Py_DecRef(self);
    return function;
}

/* ---- The `__call__` of compiled functions. See `dispatch_method` in glue.py. ---- */

typedef struct {
    ts_glue entries;
    PyObject *deoptimize, *otherwise, *on_deoptimize;
} ts_dispatcher;

static const ts_dispatcher *dispatcher;

static PyObject *try_entries(PyObject *entries, PyObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *given[] = {self, args, kwargs, entries}, *miss = dispatcher->entries.miss, *result = NULL;
    intptr_t k = 0, count = entries == miss ? 0 : PyList_Size(entries);
    for (; k < count; k++) {
        if ((result = PyObject_Vectorcall(PyList_GetItem(entries, k), given + 1, 2, NULL)) != miss) break;
        Py_DecRef(result);
    }
    if (k == count) return PyObject_Vectorcall(dispatcher->otherwise, given, 4, NULL);
    if (result || !PyErr_ExceptionMatches(dispatcher->deoptimize)) return result;
    PyObject *type, *traceback;
    PyErr_Fetch(&type, &given[3], &traceback);
    PyErr_NormalizeException(&type, &given[3], &traceback);
    Py_DecRef(type), Py_DecRef(traceback);
    result = PyObject_Vectorcall(dispatcher->on_deoptimize, given, 4, NULL);
    Py_DecRef(given[3]);
    return result;
}

static PyObject *dispatch(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *kwargs = keywords ? Py_NewRef(keywords) : PyDict_New();
    PyObject *entries = kwargs ? run_glue(&dispatcher->entries, self, self) : NULL;
    PyObject *result = entries ? try_entries(entries, self, args, kwargs) : NULL;
    Py_DecRef(entries), Py_DecRef(kwargs);
    return result;
}

/* A method of `cls`. The caller must keep `row` alive for ever. */
PyObject *ts_dispatch_method(const ts_dispatcher *row, PyObject *cls) {
    static PyMethodDef method = {
        "__call__", (void *)dispatch, METH_VARARGS | METH_KEYWORDS, "__call__($self, /, *args, **kwargs)\n--\n\n",
    };
    dispatcher = row;
    return PyDescr_NewMethod(cls, &method);
}
