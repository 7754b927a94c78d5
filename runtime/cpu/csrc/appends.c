/* Appends to a list of Python's, with no call into the interpreter. It needs the GIL. */

static PyObject *box_as_numpy(ts_call *call, PyObject *dtype, const ts_type *type, const ts_slot *from) {
    const dtype_object *wanted = (dtype_object *)dtype;
    bool fills_slot = wanted->codes[0] == type->kind && type->kind != 'c' && wanted->item_size == sizeof *from;
    if (fills_slot) return PyArray_Scalar(from, dtype, NULL);
    PyObject *plain = box(call, type, from);
    PyObject *converted = plain ? PyObject_Vectorcall(wanted->scalar_class, &plain, 1, NULL) : NULL;
    Py_DecRef(plain);
    return converted;
}

/* A form is None for the next operand, a dtype for that as a NumPy scalar, or a tuple of one constant. */
static PyObject *box_part(ts_call *call, PyObject *form, const ts_type **type, const ts_slot **from) {
    if (PyType_GetFlags(form->type) & TUPLE_SUBCLASS) return Py_NewRef(PyTuple_GetItem(form, 0));
    PyObject *part = form == &_Py_NoneStruct ? box(call, *type, *from) : box_as_numpy(call, form, *type, *from);
    *from += width((*type)++);
    return part;
}

/* The first operand is the list. The item is a tuple with a part for each form, or the only part. */
static ts_status append_item(ts_call *call, PyObject *forms, bool is_tuple, const ts_type *type,
                             const ts_slot *from) {
    PyObject *list = from->p;
    type++, from++;
    intptr_t count = is_tuple ? PyTuple_Size(forms) : 0;
    PyObject *item = is_tuple ? PyTuple_New(count) : box_part(call, PyTuple_GetItem(forms, 0), &type, &from);
    for (intptr_t k = 0; item && k < count; k++) {
        PyObject *part = box_part(call, PyTuple_GetItem(forms, k), &type, &from);
        if (part) PyTuple_SetItem(item, k, part);
        else Py_DecRef(item), item = NULL;
    }
    bool is_done = item && !PyList_Append(list, item);
    Py_DecRef(item);
    return is_done ? TS_DONE : TS_RAISED;
}
