// Its constructor calls `__main__.while_loading()`, and so needs the GIL under the loader's lock.
extern "C" {
int PyGILState_Ensure();
void PyGILState_Release(int state);
int PyRun_SimpleString(const char* source);
}

[[gnu::constructor]] static void call_python() {
  const int state = PyGILState_Ensure();
  PyRun_SimpleString("while_loading()");
  PyGILState_Release(state);
}
