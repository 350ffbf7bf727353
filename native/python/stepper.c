/* The base of Python's Matcher, with the two methods that run at every step.
 *
 * Through cffi and a Python method, a call costs more than the step itself. These handle only the usual case: the same
 * mask as last time, and a token that is allowed. All else goes to the subclass's `_fill_mask` and `_advance`, with the
 * status of the attempt if there was one.
 *
 * A short step keeps the interpreter's lock, since getting it back from a busy thread takes 5 ms. */
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include "match/matcher.h"

typedef struct {
    PyObject base;
    lx_matcher *matcher; /* which the subclass keeps alive */
    PyObject *binding;   /* a tuple: the mask's array first, then whatever keeps its memory in place */
    PyObject *mask;
    uint32_t *words;
    size_t word_count;
} stepper;

typedef struct {
    lx_notice notice;
    PyThreadState *thread; /* NULL while the interpreter's lock is held */
} interpreter_hold;

static void let_other_threads_run(lx_notice *notice) { ((interpreter_hold *)notice)->thread = PyEval_SaveThread(); }

static PyObject *only_argument(PyObject *const *arguments, Py_ssize_t count, PyObject *names, const char *name) {
    if (!names
            ? count == 1
            : !count && PyTuple_Size(names) == 1 && !PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, 0), name))
        return arguments[0];
    return PyErr_Format(PyExc_TypeError, "Expected one argument, `%s`.", name);
}

static PyObject *fill_mask(PyObject *object, PyObject *const *arguments, Py_ssize_t count, PyObject *names) {
    stepper *self = (stepper *)object;
    PyObject *out = only_argument(arguments, count, names, "out");
    if (!out) return NULL;
    lx_status status = LX_OK;
    if (out == self->mask && self->matcher) {
        stepper held = *self;
        Py_INCREF(held.binding);
        interpreter_hold hold = {{let_other_threads_run}, NULL};
        status = lx_fill_mask_with_notice(held.matcher, held.words, held.word_count, &hold.notice);
        if (hold.thread) PyEval_RestoreThread(hold.thread);
        Py_DECREF(held.binding);
        if (!status) Py_RETURN_NONE;
    }
    return PyObject_CallMethod(object, "_fill_mask", "Oi", out, (int)status);
}

static PyObject *advance(PyObject *object, PyObject *const *arguments, Py_ssize_t count, PyObject *names) {
    lx_matcher *matcher = ((stepper *)object)->matcher;
    PyObject *token = only_argument(arguments, count, names, "token");
    if (!token) return NULL;
    int overflow;
    long id = PyLong_AsLongAndOverflow(token, &overflow);
    if (id == -1 && PyErr_Occurred()) return NULL;
    lx_status status = LX_OK;
    if (matcher && id >= 0 && id <= INT32_MAX) {
        interpreter_hold hold = {{let_other_threads_run}, NULL};
        status = lx_advance_with_notice(matcher, (int32_t)id, &hold.notice);
        if (hold.thread) PyEval_RestoreThread(hold.thread);
        if (!status) Py_RETURN_NONE;
    }
    return PyObject_CallMethod(object, "_advance", "Oi", token, (int)status);
}

static PyObject *attach(PyObject *object, PyObject *address) {
    if (!(((stepper *)object)->matcher = PyLong_AsVoidPtr(address)) && PyErr_Occurred()) return NULL;
    Py_RETURN_NONE;
}

static PyObject *bind_mask(PyObject *object, PyObject *arguments) {
    stepper *self = (stepper *)object;
    PyObject *mask, *pin, *previous = self->binding;
    unsigned long long address;
    Py_ssize_t word_count;
    if (!PyArg_ParseTuple(arguments, "OOKn", &mask, &pin, &address, &word_count)) return NULL;
    Py_INCREF(arguments);
    self->binding = arguments;
    self->mask = mask;
    self->words = (uint32_t *)(uintptr_t)address;
    self->word_count = (size_t)word_count;
    Py_XDECREF(previous);
    Py_RETURN_NONE;
}

static void release(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    Py_XDECREF(((stepper *)object)->binding);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static PyMethodDef METHODS[] = {
    {"fill_mask", (PyCFunction)(void (*)(void))fill_mask, METH_FASTCALL | METH_KEYWORDS,
     "fill_mask($self, out)\n--\n\n"
     "Write the allowed tokens to an int32 array: token t is bit t % 32 of `out[t // 32]`."},
    {"advance", (PyCFunction)(void (*)(void))advance, METH_FASTCALL | METH_KEYWORDS,
     "advance($self, token)\n--\n\n"
     "Append a token. Raises TokenError, and changes nothing, if it is not allowed."},
    {"_attach", attach, METH_O, NULL},
    {"_bind_mask", bind_mask, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

/* Adds `Stepper` to the cffi module, which has no way of its own to hold a type. */
bool lx_python_add_stepper(void) {
    static PyType_Slot slots[] = {{Py_tp_methods, METHODS}, {Py_tp_dealloc, (void *)release}, {0, NULL}};
    static PyType_Spec spec = {"llamacpp_ext._native_core.Stepper", sizeof(stepper), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *module = PyImport_ImportModule("llamacpp_ext._native_core");
    PyObject *type = module ? PyType_FromSpec(&spec) : NULL;
    bool is_added = type && !PyObject_SetAttrString(module, "Stepper", type);
    Py_XDECREF(type);
    Py_XDECREF(module);
    PyErr_Clear();
    PyGILState_Release(state);
    return is_added;
}
