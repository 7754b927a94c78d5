/* Lends Python's random generators to a program, which then draws with no call into Python.

   While NumPy's is on loan, the call holds its lock. The `random` module's has no lock, so the call
   keeps the GIL. All of this needs the GIL. support.py gives the places of the private fields. */

static PyObject *attribute(PyObject *object, const char *text, PyObject **name) {
    if (!*name) *name = PyUnicode_InternFromString(text);
    return object && *name ? PyObject_GetAttr(object, *name) : NULL;
}

#define ATTRIBUTE(object, name) ({ static PyObject *interned; attribute(object, name, &interned); })

/* Calls a method with one argument or none, and drops the method. */
static bool says_yes(PyObject *method, PyObject *argument) {
    PyObject *answer = method ? PyObject_CallFunctionObjArgs(method, argument, NULL) : NULL;
    bool is_yes = answer == &_Py_TrueStruct;
    Py_DecRef(method), Py_DecRef(answer);
    return is_yes;
}

/* A type's name follows its header and its size. */
static bool is_of_class(PyObject *object, const char *name) {
    return !strcmp(*(char **)((char *)object->type + TS_OBJECT_BYTES + sizeof(intptr_t)), name);
}

/* Two generators may share a bit generator, whose lock may be reentrant. */
static bool is_on_loan(const ts_call *call, PyObject *source) {
    for (int k = 0; k < TS_GENERATORS && call->generators[k].key; k++)
        if (call->generators[k].family != TS_PYTHON_RANDOM && call->generators[k].source == source) return true;
    return false;
}

/* It never waits for the lock, as the call may hold others. NumPy itself will wait. */
static bool borrow_from_numpy(ts_call *call, ts_generator *loan, PyObject *generator) {
    if (loan->family == TS_RANDOM_STATE && !TS_SPARE_OFFSET) return false;
    PyObject *source = ATTRIBUTE(generator, "_bit_generator");
    PyObject *capsule = ATTRIBUTE(source, "capsule");
    loan->bits = capsule ? PyCapsule_GetPointer(capsule, "BitGenerator") : NULL;
    PyObject *lock = loan->bits && !is_on_loan(call, source) ? ATTRIBUTE(source, "lock") : NULL;
    Py_DecRef(capsule);
    if (!says_yes(ATTRIBUTE(lock, "acquire"), &_Py_FalseStruct))
        return Py_DecRef(lock), Py_DecRef(source), false;
    loan->source = source, loan->lock = lock;
    loan->spare = (ts_spare *)((char *)generator + TS_SPARE_OFFSET);
    loan->binomial_cache[0] = 0, loan->binomial.n = -1;
    /* An object of NumPy's own class has the state that support.py has examined. */
    void *state = loan->bits->state;
    loan->pcg = TS_KNOWS_PCG && is_of_class(source, "numpy.random._pcg64.PCG64") ? state : NULL;
    loan->words = TS_KNOWS_TWISTER && is_of_class(source, "numpy.random._mt19937.MT19937") ? state : NULL;
    loan->position = (int *)state + TS_TWISTER_WORDS;
    return true;
}

/* Its one attribute is the spare normal number. Any other might replace a method. */
static bool borrow_from_python(ts_generator *loan, PyObject *generator) {
    if (TS_FREE_THREADED || !TS_TWISTER_OFFSET) return false;
    PyObject *fields = ATTRIBUTE(generator, "__dict__");
    PyObject *spare = fields && PyDict_Size(fields) == 1 ? ATTRIBUTE(generator, "gauss_next") : NULL;
    bool is_there = spare && spare->type == &PyFloat_Type, is_usual = is_there || spare == &_Py_NoneStruct;
    loan->own_spare = (ts_spare){is_there, is_there ? PyFloat_AsDouble(spare) : 0.0};
    loan->spare = &loan->own_spare;
    loan->position = (int *)((char *)generator + TS_TWISTER_OFFSET);
    loan->words = (uint32_t *)loan->position + 1;
    Py_DecRef(fields), Py_DecRef(spare);
    return is_usual;
}

static void give_back(ts_generator *loan) {
    if (loan->family == TS_PYTHON_RANDOM) {
        ts_spare *spare = loan->spare;
        PyObject *kept = spare->is_there ? PyFloat_FromDouble(spare->value) : Py_NewRef(&_Py_NoneStruct);
        if (kept) PyObject_SetAttrString(loan->generator, "gauss_next", kept);
        Py_DecRef(kept);
    } else {
        says_yes(ATTRIBUTE(loan->lock, "release"), NULL);
        Py_DecRef(loan->lock), Py_DecRef(loan->source);
    }
    loan->key = NULL;
}

static void give_all_back(ts_call *call) {
    if (!call->generators->key) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    for (int k = 0; k < TS_GENERATORS && call->generators[k].key; k++) give_back(&call->generators[k]);
    PyErr_Restore(type, error, traceback);
}

/* The thread that holds the locks is gone. */
static void cancel_loans(ts_call *call) {
    for (ts_generator *loan = call->generators; loan < call->generators + TS_GENERATORS; loan++) {
        bool is_locked = loan->key && loan->family != TS_PYTHON_RANDOM;
        if (is_locked) says_yes(ATTRIBUTE(loan->lock, "_at_fork_reinit"), NULL);
        loan->key = NULL;
    }
}

static bool must_keep_gil(const ts_call *call) {
    for (int k = 0; k < TS_GENERATORS && call->generators[k].key; k++)
        if (call->generators[k].family == TS_PYTHON_RANDOM) return true;
    return false;
}

/* `key` is the generator, or a list that holds it at `index`. */
static ts_generator *lend(ts_call *call, PyObject *key, int64_t index, ts_family family) {
    PyObject *generator = key->type == &PyList_Type ? PyList_GetItem(key, index) : key;
    ts_generator *loan = call->generators, *end = loan + TS_GENERATORS;
    while (loan < end && loan->key && loan->generator != generator) loan++;
    if (loan == end || loan->key) give_all_back(call), loan = call->generators;
    /* Calls are pooled for good, and this with them. */
    if (!loan->tempered && !(loan->tempered = malloc(TS_TWISTER_WORDS * sizeof(uint32_t)))) return NULL;
    loan->family = family, loan->generator = generator, loan->tempered_count = 0;
    if (generator && (family == TS_PYTHON_RANDOM ? borrow_from_python(loan, generator)
                                                 : borrow_from_numpy(call, loan, generator)))
        return loan->key = key, loan->index = index, loan;
    PyErr_Clear();
    return NULL;
}
