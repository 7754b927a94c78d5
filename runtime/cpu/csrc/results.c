/* Takes the results of a host call, if they are plainly of the recorded types. It needs the GIL.

   Anything else is left to `HostCall.conformed`, which converts it or raises. */

typedef struct {
    PyObject *classes[2];     /* A number of one of these needs no conversion. */
    int lengths[TS_MAX_DIMS]; /* For each axis, the position of the operand that gives it, or -1. */
} ts_expected;

typedef struct {
    const ts_type *types;
    const ts_expected *expected;
    int count, may_be_views, keeps_layouts;
} ts_results;

/* Collects the leaves of nested tuples and lists, unless there are more than `room`. */
static bool flatten(PyObject *returned, PyObject **leaves, int *count, int room, int depth) {
    unsigned long flags = PyType_GetFlags(returned->type);
    if (returned == &_Py_NoneStruct) return true;
    if (!(flags & (TUPLE_SUBCLASS | LIST_SUBCLASS))) {
        if (*count == room) return false;
        leaves[(*count)++] = Py_NewRef(returned);
        return true;
    }
    bool is_tuple = flags & TUPLE_SUBCLASS, fits = depth < 8;
    for (intptr_t k = 0; fits && k < (is_tuple ? PyTuple_Size : PyList_Size)(returned); k++)
        fits = flatten((is_tuple ? PyTuple_GetItem : PyList_GetItem)(returned, k), leaves, count, room,
                       depth + 1);
    return fits;
}

static bool overlaps_any(const ndarray *array, PyObject *operands) {
    for (intptr_t k = 0; k < PyTuple_Size(operands); k++) {
        const ndarray *operand = (ndarray *)PyTuple_GetItem(operands, k);
        if (operand->head.type == NDARRAY &&
            may_share_memory(array, item_size(array), operand, item_size(operand)))
            return true;
    }
    return false;
}

/* A new array in another layout is replaced by a copy. */
static bool accept_array(PyObject **leaf, const ts_results *results, int k, PyObject *operands) {
    const ts_type *type = &results->types[k];
    ndarray *array = (ndarray *)*leaf;
    if (array->head.type != NDARRAY || array->ndim != type->ndim) return false;
    for (int axis = 0; axis < type->ndim; axis++) {
        int at = results->expected[k].lengths[axis];
        if (at >= 0 && PyLong_AsLongLong(PyTuple_GetItem(operands, at)) != array->shape[axis]) return false;
    }
    if (!results->may_be_views && overlaps_any(array, operands)) return false;
    if (has_type(*leaf, type)) return true;
    if (results->may_be_views || results->keeps_layouts) return false;
    if (is_empty(array) || type->packing != DENSE) return false;
    PyObject *copy = PyArray_NewCopy(array, *type->order ? FORTRAN_ORDER : C_ORDER);
    if (!copy) return false;
    Py_DecRef(*leaf);
    return has_type(*leaf = copy, type);
}

/* Gives TS_MISS, and holds on to nothing, if any result is not as expected. */
static ts_status accept_results(ts_call *call, const ts_results *results, PyObject *returned,
                                PyObject *operands, ts_slot *to) {
    PyObject *leaves[results->count];
    int count = 0;
    bool fits = flatten(returned, leaves, &count, results->count, 0) && count == results->count;
    ts_slot *slot = to;
    for (int k = 0; fits && k < count; slot += width(&results->types[k++])) {
        const ts_type *type = &results->types[k];
        PyObject *const *classes = results->expected[k].classes;
        if (type->kind == 'a' && !type->is_list) fits = accept_array(&leaves[k], results, k, operands);
        else fits = (leaves[k]->type == classes[0] || leaves[k]->type == classes[1]) &&
                    !unbox(call, leaves[k], type, slot);
    }
    ts_status status = fits ? TS_DONE : (PyErr_Clear(), TS_MISS);
    for (int k = 0; k < count; to += width(&results->types[k++])) {
        if (!status && results->types[k].kind == 'a') status = unbox(call, leaves[k], &results->types[k], to);
        Py_DecRef(leaves[k]);
    }
    return status;
}

/* See `call_builtin` in runtime.h. */
static ts_status call_on_numbers(ts_call *call, PyObject *function, const char *kinds, const ts_slot *from,
                                 ts_slot *to) {
    static const ts_type types[] = {{.kind = 'f'}, {.kind = 'i'}, {.kind = 'c'}, {.kind = 'b'}};
    PyObject *const classes[] = {&PyFloat_Type, &PyLong_Type, &PyComplex_Type, &PyBool_Type};
    int count = strlen(kinds) - 1, k = 0, type = 0;
    PyObject *given[count + 1], *result = NULL;
    for (;; from += width(&types[type]), k++) {
        for (type = 0; types[type].kind != kinds[k];) type++;
        if (k == count || !(given[k] = box(call, &types[type], from))) break;
    }
    if (k == count) result = PyObject_Vectorcall(function, given, count, NULL);
    while (k--) Py_DecRef(given[k]);
    ts_status status = result && result->type == classes[type] ? unbox(call, result, &types[type], to) : TS_MISS;
    if (result) Py_DecRef(result);
    else PyErr_Clear();
    return status;
}
