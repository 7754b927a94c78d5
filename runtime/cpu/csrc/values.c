/* Unboxing Python objects to ABI slots, boxing, and the guards on arrays. It needs the GIL. */

enum { UNALIGNED = -1, STRIDED, UNIT, DENSE };

typedef struct {
    PyObject *dtype;
    int kind; /* A dtype's kind for a scalar, 'a' for an array, 'o' for any object. */
    int is_list, itemsize, ndim, packing, writable, certain;
    uint8_t order[TS_MAX_DIMS];
} ts_type;

static inline int item_width(const ts_type *type) {
    return type->kind == 'a' ? TS_SHAPE + 2 * type->ndim : type->kind == 'c' ? 2 : 1;
}

static inline int width(const ts_type *type) { return type->is_list ? 1 : item_width(type); }

/* The bytes in one unit of an array's strides. */
static int stride_unit(const ts_type *type) { return type->packing == UNALIGNED ? 1 : type->itemsize; }

/* ---- Guards ---- */

static bool is_empty(const ndarray *array) {
    for (int axis = 0; axis < array->ndim; axis++)
        if (!array->shape[axis]) return true;
    return false;
}

static bool has_layout(const ndarray *array, const ts_type *type) {
    bool dense = true, nested = true, whole_steps = true;
    int64_t packed = type->itemsize, reach = type->itemsize;
    for (int k = type->ndim - 1; k >= 0; k--) {
        int64_t length = array->shape[type->order[k]], stride = array->strides[type->order[k]];
        if (length <= 1) continue;
        dense &= stride == packed;
        nested &= llabs(stride) >= reach;
        whole_steps &= !(stride & (stride_unit(type) - 1));
        packed *= length;
        reach += llabs(stride) * (length - 1);
    }
    if (type->packing == DENSE) return dense || is_empty(array);
    if (type->packing == UNIT && array->strides[type->order[type->ndim - 1]] != type->itemsize)
        return false;
    return whole_steps && (nested || !type->certain || is_empty(array));
}

static bool has_type(PyObject *object, const ts_type *type) {
    const ndarray *array = (ndarray *)object;
    return object->type == NDARRAY && array->ndim == type->ndim &&
           (array->flags & ALIGNED || type->packing == UNALIGNED) &&
           (array->dtype == type->dtype || PyArray_EquivTypes(array->dtype, type->dtype)) &&
           !(array->flags & WRITEABLE) == !type->writable && has_layout(array, type);
}

/* Each axis must step over all that the axes with shorter steps can reach. */
static bool overlaps_itself(const ndarray *array, int64_t itemsize) {
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t step = llabs(array->strides[axis]), reach = itemsize;
        for (int other = 0; other < array->ndim; other++) {
            int64_t shorter = llabs(array->strides[other]);
            if (shorter < step || (shorter == step && other < axis))
                reach += shorter * (array->shape[other] - 1);
        }
        if (array->shape[axis] > 1 && step < reach) return !is_empty(array);
    }
    return false;
}

/* The first byte of an array for a `side` of -1, and the one after its last for 1. */
static char *edge(const ndarray *array, int64_t itemsize, int side) {
    char *at = array->data + (side > 0 ? itemsize : 0);
    for (int axis = 0; axis < array->ndim; axis++)
        if (array->strides[axis] * side > 0) at += array->strides[axis] * (array->shape[axis] - 1);
    return at;
}

static bool may_share_memory(const ndarray *a, int64_t a_size, const ndarray *b, int64_t b_size) {
    return edge(a, a_size, -1) < edge(b, b_size, 1) && edge(b, b_size, -1) < edge(a, a_size, 1) &&
           !is_empty(a) && !is_empty(b);
}

/* ---- From Python ---- */

static ts_status unbox_array(ts_call *call, PyObject *object, const ts_type *type, ts_slot *to) {
    if (!has_type(object, type)) return TS_MISS;
    const ndarray *array = (ndarray *)object;
    ts_buffer *buffer = allocate(call, 0);
    if (!buffer) return TS_NO_MEMORY;
    buffer->owner = Py_NewRef(object);
    buffer->owner_is_whole = true;
    buffer->owner_frees = false;
    to[TS_BUFFER].p = buffer;
    to[TS_DATA].p = array->data;
    to[TS_TAG].i = 0;
    for (int axis = 0, shift = __builtin_ctz(stride_unit(type)); axis < type->ndim; axis++) {
        to[TS_SHAPE + axis].i = array->shape[axis];
        to[TS_SHAPE + type->ndim + axis].i = array->strides[axis] >> shift;
    }
    return TS_DONE;
}

static ts_status unbox_item(ts_call *call, PyObject *object, const ts_type *type, ts_slot *to) {
    switch (type->kind) {
    case 'a': return unbox_array(call, object, type, to);
    case 'o': to->p = object; return TS_DONE;
    case 'b': to->i = PyObject_IsTrue(object); break;
    case 'i': to->i = PyLong_AsLongLong(object); break;
    case 'u': to->i = PyLong_AsUnsignedLongLongMask(object); break;
    case 'f': to->f = PyFloat_AsDouble(object); break;
    default: to[0].f = PyComplex_RealAsDouble(object), to[1].f = PyComplex_ImagAsDouble(object);
    }
    if (!PyErr_Occurred()) return TS_DONE;
    PyErr_Clear(); /* It does not fit. */
    return TS_MISS;
}

static ts_status unbox(ts_call *call, PyObject *object, const ts_type *type, ts_slot *to) {
    if (!type->is_list) return unbox_item(call, object, type, to);
    ts_buffer *list = to->p = new_list(call, item_width(type), type->kind == 'a');
    if (!list) return TS_NO_MEMORY;
    PyObject *items = PySequence_Tuple(object);
    if (!items) return TS_RAISED;
    ts_status status = TS_DONE;
    for (int64_t k = 0, count = PyTuple_Size(items); k < count && !status; k++)
        if (list->length == list->capacity && !grow(call, list, 0)) status = TS_NO_MEMORY;
        else status = unbox_item(call, PyTuple_GetItem(items, k), type,
                                 list->items + list->length++ * list->width);
    Py_DecRef(items);
    return status;
}

/* ---- To Python ---- */

static PyObject *our_handler; /* Through it NumPy frees an array whose memory we allocated. */

/* A read-only type may stand for the copy that a reshape has made, which Python may write. */
static bool is_writeable(const ts_type *type, const ts_slot *from) {
    const ndarray *owner = ((ts_buffer *)from[TS_BUFFER].p)->owner;
    return type->writable || (from[TS_TAG].i >= 0 && (!owner || owner->flags & WRITEABLE));
}

static ndarray *new_array(const ts_type *type, const ts_slot *from) {
    intptr_t shape[TS_MAX_DIMS], strides[TS_MAX_DIMS];
    for (int axis = 0; axis < type->ndim; axis++) {
        shape[axis] = from[TS_SHAPE + axis].i;
        strides[axis] = from[TS_SHAPE + type->ndim + axis].i * stride_unit(type);
    }
    return PyArray_NewFromDescr(NDARRAY, Py_NewRef(type->dtype), type->ndim, shape, strides,
                                from[TS_DATA].p, is_writeable(type, from) ? WRITEABLE : 0, NULL);
}

/* Gives the memory to an array: the whole one if that is what Python sees first, else raw bytes. */
static bool hand_over(ts_buffer *buffer, const ts_type *type, const ts_slot *from) {
    intptr_t bytes = class_bytes(buffer->size_class) - TS_HEAD;
    buffer->owner_is_whole = !from[TS_TAG].i;
    ndarray *owner = buffer->owner_is_whole
                         ? new_array(type, from)
                         : PyArray_NewFromDescr(NDARRAY, PyArray_DescrFromType(UINT8), 1, &bytes,
                                                NULL, TS_MEMORY(buffer), WRITEABLE, NULL);
    if (!owner) return false;
    owner->flags |= OWNS_DATA;
    owner->memory_handler = Py_NewRef(our_handler);
    buffer->owner = owner;
    return buffer->owner_frees = true;
}

static bool shows(const ndarray *view, const ts_type *type, const ts_slot *from) {
    bool same = view->data == from[TS_DATA].p && view->ndim == type->ndim;
    for (int axis = 0; same && axis < type->ndim; axis++)
        same = view->shape[axis] == from[TS_SHAPE + axis].i &&
               view->strides[axis] == from[TS_SHAPE + type->ndim + axis].i * stride_unit(type);
    return same;
}

/* A view that Python has seen before comes back as the same object. */
static PyObject *box_view(ts_buffer *buffer, PyObject *tag, const ts_type *type, const ts_slot *from) {
    if (!buffer->views && !(buffer->views = PyDict_New())) return NULL;
    PyObject *view = PyDict_GetItem(buffer->views, tag);
    if (view && shows((ndarray *)view, type, from)) return Py_NewRef(view);
    if (!(view = (PyObject *)new_array(type, from))) return NULL;
    if (!PyArray_SetBaseObject((ndarray *)view, Py_NewRef(buffer->owner)) &&
        !PyDict_SetItem(buffer->views, tag, view))
        return view;
    Py_DecRef(view);
    return NULL;
}

static PyObject *box_array(ts_call *call, const ts_type *type, const ts_slot *from) {
    ts_buffer *buffer = from[TS_BUFFER].p;
    if (buffer == &call->none) return Py_NewRef(&_Py_NoneStruct);
    if (!buffer->owner && !hand_over(buffer, type, from)) return NULL;
    if (buffer->owner_is_whole && !from[TS_TAG].i) return Py_NewRef(buffer->owner);
    PyObject *tag = PyLong_FromLongLong(from[TS_TAG].i);
    PyObject *view = tag ? box_view(buffer, tag, type, from) : NULL;
    Py_DecRef(tag);
    return view;
}

static PyObject *box_item(ts_call *call, const ts_type *type, const ts_slot *from) {
    switch (type->kind) {
    case 'a': return box_array(call, type, from);
    case 'o': return Py_NewRef(from->p ? from->p : &_Py_NoneStruct);
    case 'b': return PyBool_FromLong(from->i);
    case 'i': return PyLong_FromLongLong(from->i);
    case 'u': return PyLong_FromUnsignedLongLong(from->i);
    case 'f': return PyFloat_FromDouble(from->f);
    default: return PyComplex_FromDoubles(from[0].f, from[1].f);
    }
}

static PyObject *box(ts_call *call, const ts_type *type, const ts_slot *from) {
    if (!type->is_list) return box_item(call, type, from);
    const ts_buffer *list = from->p;
    if (list == &call->none) return Py_NewRef(&_Py_NoneStruct);
    PyObject *items = PyList_New(list->length);
    for (int64_t k = 0; items && k < list->length; k++) {
        PyObject *item = box_item(call, type, list->items + k * list->width);
        if (item) PyList_SetItem(items, k, item);
        else Py_DecRef(items), items = NULL;
    }
    return items;
}
