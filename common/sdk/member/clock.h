#ifndef SDK_CLOCK_H
#define SDK_CLOCK_H

#include <glib.h>
#include <stdint.h>

#define CLOCK_NEVER INT64_MAX

/* Milliseconds since 1970. */
static inline int64_t clock_wall_ms(void)
{
    return g_get_real_time() / 1000;
}

/* Milliseconds that never step, for deadlines. */
static inline int64_t clock_steady_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

#endif
