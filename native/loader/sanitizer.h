// Lets a program start whose first library is AddressSanitizer's.
//
// The sanitizer refuses to start behind any preload, which might hide its malloc. We define none of its functions
// without forwarding to it, and its check passes over nameless objects, so we go without a name until it has looked.
// Its own switch, verify_asan_link_order=0, is lost wherever a script sets ASAN_OPTIONS or a program has default
// options, and would also waive the check where the order really is wrong.
#pragma once

// Gives this library its name back. Call before anything reads the list of loaded objects.
void finish_sanitizer_check(void);
