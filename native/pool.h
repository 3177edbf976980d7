#pragma once

#include "neuro_perception.h"

typedef void np_task(void *context, int index);

// Calls task(context, 0 .. count - 1), on the caller's thread too, and waits for them all.
void np_parallel(np_pool *pool, np_task *task, void *context, int count);
