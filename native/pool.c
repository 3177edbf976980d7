// Worker threads that sleep between sweeps.
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

// Stages follow each other within microseconds, which is less than a sleep and a wake take.
enum { YIELDS_BEFORE_SLEEP = 200 };

struct np_pool {
  pthread_mutex_t lock;
  pthread_cond_t work_posted, work_done;
  np_task *task;
  void *context;
  int next, stopping, workers;
  atomic_int unclaimed, unfinished;
  pid_t owner;  // a forked child has the pool but not its threads
  pthread_t threads[];
};

// Called and left with the lock held.
static void drain(np_pool *pool) {
  while (pool->unclaimed > 0) {
    const int index = pool->next++;
    pool->unclaimed--;
    pthread_mutex_unlock(&pool->lock);
    pool->task(pool->context, index);
    pthread_mutex_lock(&pool->lock);
    if (--pool->unfinished == 0) pthread_cond_signal(&pool->work_done);
  }
}

static void *work(void *argument) {
  np_pool *pool = argument;
  for (;;) {
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool->unclaimed == 0; i++) sched_yield();
    pthread_mutex_lock(&pool->lock);
    while (pool->unclaimed == 0 && !pool->stopping) {
      pthread_cond_wait(&pool->work_posted, &pool->lock);
    }
    drain(pool);
    const int stopping = pool->stopping;
    pthread_mutex_unlock(&pool->lock);
    if (stopping) return NULL;
  }
}

void np_parallel(np_pool *pool, np_task *task, void *context, int count) {
  if (pool->workers == 0 || pool->owner != getpid()) {
    for (int i = 0; i < count; i++) task(context, i);
    return;
  }
  pthread_mutex_lock(&pool->lock);
  pool->task = task;
  pool->context = context;
  pool->next = 0;
  pool->unfinished = count;
  pool->unclaimed = count;
  pthread_cond_broadcast(&pool->work_posted);
  drain(pool);
  pthread_mutex_unlock(&pool->lock);
  for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool->unfinished > 0; i++) sched_yield();
  pthread_mutex_lock(&pool->lock);
  while (pool->unfinished > 0) pthread_cond_wait(&pool->work_done, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}

np_pool *np_pool_create(int32_t threads) {
  np_pool *pool = calloc(1, sizeof *pool + threads * sizeof(pthread_t));
  if (!pool) return NULL;
  pool->owner = getpid();
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->work_posted, NULL);
  pthread_cond_init(&pool->work_done, NULL);
  for (; pool->workers < threads - 1; pool->workers++) {
    if (pthread_create(&pool->threads[pool->workers], NULL, work, pool) != 0) {
      np_pool_destroy(pool);
      return NULL;
    }
  }
  return pool;
}

void np_pool_destroy(np_pool *pool) {
  if (pool->owner == getpid()) {
    pthread_mutex_lock(&pool->lock);
    pool->stopping = 1;
    pthread_cond_broadcast(&pool->work_posted);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->workers; i++) pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->work_posted);
    pthread_cond_destroy(&pool->work_done);
    pthread_mutex_destroy(&pool->lock);
  }
  free(pool);
}
