/* The checks on using memory and releasing it. */
#ifndef CODE_ACCESS_H
#define CODE_ACCESS_H

#include "services/vulnd/code/engine/memory.h"

/* Checks that a pointer is not null, released or from input, and returns it with an object.
 * `expression` is what it came from. */
value access_follow(machine *state, value pointer, const code_node *expression);

/* Checks that `length` bytes from an address lie within its object. */
void access_check_bounds(machine *state, value address, value length, bool writes);

/* A checked load and store. */
value access_read(machine *state, place from);
void access_write(machine *state, place to, value content);

/* A member of the record at `record`, having checked that such a record is there. */
place access_member(machine *state, place record, const char *name, bool writes);

/* Whether a pointer is not null. The path forks if it could be either. */
bool access_test_pointer(machine *state, value pointer);

enum { REASONABLE_STACK = 1 << 20 };

/* `size` may be NULL. */
value heap_allocate(machine *state, const value *size, heap_family family);
void heap_check_size(machine *state, value size, int64_t reasonable);
void heap_release(machine *state, value pointer, heap_family family, const code_node *expression);
void handle_close(machine *state, value handle, const code_node *expression);

/* Whether an allocation or handle is held on this path, and not yet released. */
bool heap_is_live(const object *thing);

/* At the end of a path: reports what nothing leads to any more. */
void heap_report_leaks(machine *state, value result);

/* When the program exits: the same, for what no running function holds either. */
void heap_report_lost(machine *state);

#endif
