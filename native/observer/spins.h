// Times OpenBLAS's waits, which go on spinning, yielding and timing out as they would unwatched.
#pragma once

// Call from on_load_notice.
void time_waits_if_described(const void *starting);
