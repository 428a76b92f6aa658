// Preloaded into the program, it sets the wall clock back. Monotonic clocks and the times of files are left alone.
//
// CLOCK_BEHIND_MS=<ms> holds from the start. At the n-th reading, where CLOCK_STEP_AT=<n> counts from 1, the clock goes
// back by another CLOCK_STEP_MS=<ms>, and CLOCK_STEPPED=<file> is created.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { kNanosPerSecond = 1000000000, kNanosPerMilli = 1000000 };

static atomic_long readings;

static long setting(const char* name) {
  const char* text = getenv(name);
  return text ? strtol(text, NULL, 10) : 0;
}

static long millis_behind(long reading) {
  const long step_at = setting("CLOCK_STEP_AT");
  return setting("CLOCK_BEHIND_MS") + (step_at > 0 && reading >= step_at ? setting("CLOCK_STEP_MS") : 0);
}

static struct timespec shifted(struct timespec time, long millis) {
  const long nanos = time.tv_sec * kNanosPerSecond + time.tv_nsec + millis * kNanosPerMilli;
  return (struct timespec){nanos / kNanosPerSecond, nanos % kNanosPerSecond};
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  if (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE) return 0;
  const long reading = ++readings;
  if (reading == setting("CLOCK_STEP_AT")) close(creat(getenv("CLOCK_STEPPED"), 0600));
  *time = shifted(*time, -millis_behind(reading));
  return 0;
}

// Under another name, since versions of the C library declare it differently.
int stepped_time_of_day(struct timeval* time, void* zone) __asm__("gettimeofday");
int stepped_time_of_day(struct timeval* time, void* zone) {
  (void)zone;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* copy) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy) *copy = now.tv_sec;
  return now.tv_sec;
}

// The kernel keeps the true time, by which a deadline would have passed already. One that is decades after its clock's
// start is taken for the wall clock's.
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const struct timespec* deadline) {
  int (*next)(pthread_cond_t*, pthread_mutex_t*, const struct timespec*) =
      dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  if (deadline->tv_sec < 1000000000L || deadline->tv_sec > 8000000000L) return next(condition, mutex, deadline);
  const struct timespec true_deadline = shifted(*deadline, millis_behind(readings));
  return next(condition, mutex, &true_deadline);
}
