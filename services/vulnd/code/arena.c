#include "services/vulnd/code/arena.h"

#include <string.h>

enum { ALIGNMENT = 8, FIRST_BLOCK = 2048, LARGEST_BLOCK = 16 * 1024 };

typedef struct block {
    struct block *older;
    size_t size, used;
    char data[];
} block;

struct arena {
    block *newest;
};

arena *arena_new(void)
{
    return g_new0(arena, 1);
}

static void free_blocks(block *newest)
{
    for (block *older; newest; newest = older) {
        older = newest->older;
        g_free(newest);
    }
}

void arena_free(arena *pool)
{
    if (pool)
        free_blocks(pool->newest);
    g_free(pool);
}

static void grow(arena *pool, size_t needed)
{
    size_t size = pool->newest ? MIN(pool->newest->size * 2, LARGEST_BLOCK) : FIRST_BLOCK;
    size = MAX(size, needed);
    block *fresh = g_malloc(sizeof *fresh + size);
    *fresh = (block){.older = pool->newest, .size = size};
    pool->newest = fresh;
}

void *arena_take(arena *pool, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!pool->newest || pool->newest->size - pool->newest->used < size)
        grow(pool, size);
    void *piece = pool->newest->data + pool->newest->used;
    pool->newest->used += size;
    return memset(piece, 0, size);
}

char *arena_text(arena *pool, const char *text, size_t length)
{
    return memcpy(arena_take(pool, length + 1), text, length);
}

char *arena_printf(arena *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_text(pool, text, strlen(text));
}

void arena_reset(arena *pool)
{
    if (!pool->newest)
        return;
    free_blocks(pool->newest->older);
    pool->newest->older = NULL;
    pool->newest->used = 0;
}
