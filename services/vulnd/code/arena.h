/* Memory that is handed out piece by piece and released all at once. */
#ifndef CODE_ARENA_H
#define CODE_ARENA_H

#include <glib.h>

typedef struct arena arena;

arena *arena_new(void);
void arena_free(arena *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arena, arena_free)

/* Zeroed, and aligned for pointers and 64-bit numbers. */
void *arena_take(arena *pool, size_t size);
#define ARENA_NEW(pool, type) ((type *)arena_take(pool, sizeof(type)))
#define ARENA_ARRAY(pool, type, count) ((type *)arena_take(pool, sizeof(type) * (count)))

char *arena_text(arena *pool, const char *text, size_t length);
char *arena_printf(arena *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Releases every piece, and keeps the newest block for those to come. */
void arena_reset(arena *pool);

#endif
