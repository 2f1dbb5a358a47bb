/* Objects and what they hold. A member of a struct is an object of its own inside its parent, so
 * nothing depends on a layout that only the real compiler knows. */
#ifndef CODE_MEMORY_H
#define CODE_MEMORY_H

#include "services/vulnd/code/engine/value.h"

/* The stride of an element whose size is unknown. */
enum { NOMINAL_SIZE = 4096 };

object *object_new(machine *state, object_kind kind);

/* Storage for a declared thing, sized if its type allows. */
object *object_typed(machine *state, object_kind kind, const char *name, const code_type *type);

static inline object *object_root(object *thing)
{
    while (thing->parent)
        thing = thing->parent;
    return thing;
}

static inline void object_resize(object *thing, value size)
{
    thing->has_size = true;
    thing->size = size;
}

/* In bytes; NOMINAL_SIZE for each element of unknown size. */
int64_t memory_stride(const machine *state, const code_type *type);

/* A value as the path now knows it: a symbol with one possible value is that constant, and a
 * pointer that has been tested is null or not. */
value memory_settle(value held);

/* `pointer`, or null if a later test so chooses. */
value memory_nullable(machine *state, value pointer);

/* What a value points to, or has open, if anything is known to be there. */
object *memory_pointee(value pointer);

/* The same pointer with an object, which is made if it was unknown. Nothing is checked. */
value memory_materialise(machine *state, value pointer);

/* These check nothing. A record loads as its address. */
value memory_load(machine *state, place from);
void memory_store(machine *state, place to, value content);
place memory_member(machine *state, place record, const char *name);
void memory_copy(machine *state, object *to, const object *from);

/* Forgets what an object holds. What it pointed to is no longer tracked for leaks. */
void memory_forget(object *thing);

void memory_zero(object *thing);

/* What an object points to may now be held elsewhere too. */
void memory_lose_track(const object *thing);

/* Unseen code has the value: it may keep it, and change whatever it leads to. */
void memory_surrender(value given);

/* Someone else may release what the value leads to. */
void memory_escape(value given);

/* Marks everything that a value leads to. */
void memory_mark(value root);

#endif
