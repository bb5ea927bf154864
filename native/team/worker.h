// The life of a worker thread.
#pragma once

// Takes its struct member.
void *worker_main(void *member);
