// What a thread does at a pause whose loop is not proved. The loop may have work to find, and nobody will wake the
// thread for that. So it spins as on stock while that costs nobody anything, and naps otherwise.
#pragma once

#include "spin/gate.h"

// Passes the turns of proved loops on.
turn_taker take_turn_at_any_pause;
