#include "tests/verdicts/kind.h"

Kinds held_out_kinds() { return {}; }
