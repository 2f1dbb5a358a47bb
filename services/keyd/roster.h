/* Everything that keyd knows, in memory, with one transaction open at all times. Records are read
 * through const pointers and changed through roster_edit_*, which remembers how they were. The
 * transaction then becomes an Entry in the log and is kept, or is undone. */
#ifndef KEYD_ROSTER_H
#define KEYD_ROSTER_H

#include <ferrule/v1/store.pb-c.h>

#include "common/runtime/admin.h"

MESSAGE_TYPE(Backup, backup)
MESSAGE_TYPE(BackupFile, backup_file)
MESSAGE_TYPE(Deployment, deployment)
MESSAGE_TYPE(Entry, entry)
MESSAGE_TYPE(Generation, generation)
MESSAGE_TYPE(Group, group)
MESSAGE_TYPE(JournalLine, journal_line)
MESSAGE_TYPE(LogPart, log_part)
MESSAGE_TYPE(LogRecord, log_record)
MESSAGE_TYPE(Member, member)
MESSAGE_TYPE(Membership, membership)
MESSAGE_TYPE(Receipt, receipt)
MESSAGE_TYPE(RestoreOrder, restore_order)
MESSAGE_TYPE(Revocation, revocation)

/* A command's date must be this close to keyd's clock. */
enum { ROSTER_COMMAND_WINDOW_MS = 2 * 60 * 1000 };

/* Records of one type, by number. */
typedef struct {
    GTree *now;
    GTree *before; /* each one edited in this transaction, as it was; NULL if it is new */
} roster_table;

/* Records that are only ever added. */
typedef struct {
    GPtrArray *items;
    guint kept; /* those after this are of this transaction */
} roster_list;

typedef struct {
    pb_deployment *deployment; /* NULL until the store has been founded */
    pb_deployment *deployment_before;
    roster_table groups, members;
    GHashTable *numbers;     /* name -> the number of the newest member that has had it */
    roster_list revocations; /* all there have been */
    roster_list audit;       /* those that may not be archived yet */
    roster_list receipts;
    GHashTable *to_notify;  /* members whose rights or key this transaction changes */
    int64_t next_expiry_ms; /* no member or membership expires before this */
    uint64_t revision;      /* rises whenever a group or the deployment may have changed */
} roster;

roster *roster_new(void);
void roster_free(roster *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(roster, roster_free)

#define ROSTER_EACH(node, table)                                                                   \
    for (GTreeNode * (node) = g_tree_node_first((table).now); (node);                              \
         (node) = g_tree_node_next(node))

const pb_group *roster_group(const roster *state, uint32_t number);
const pb_group *roster_group_named(const roster *state, const char *name);
const pb_member *roster_member(const roster *state, uint32_t number);
const pb_member *roster_member_named(const roster *state, const char *name); /* even if revoked */
const pb_receipt *roster_receipt(const roster *state, bytes nonce);

static inline const pb_generation *roster_generation(const pb_group *group)
{
    return group->generations[group->n_generations - 1];
}

/* Whether its newest generation is of this transaction, and so is held by nobody yet. */
bool roster_was_rekeyed(const roster *state, const pb_group *group);

/* Its position in the member's list, or -1. */
int roster_find_membership(const pb_member *member, uint32_t group);

int64_t roster_member_expiry(const pb_member *member);

/* Editing returns the very record that was passed in. Adding takes ownership. */
pb_deployment *roster_edit_deployment(roster *state);
pb_group *roster_edit_group(roster *state, const pb_group *group);
pb_member *roster_edit_member(roster *state, const pb_member *member);
void roster_add_group(roster *state, pb_group *group);
void roster_add_member(roster *state, pb_member *member);
void roster_remove_group(roster *state, const pb_group *group);
pb_receipt *roster_add_receipt(roster *state, bytes nonce, int64_t time_ms);

/* The next number after `last`, noted so that a restore can avoid it. */
uint32_t roster_take_number(roster *state, uint32_t last);

bool roster_has_changes(const roster *state);

/* The transaction, or the whole roster, as an encoded Entry. */
secret_bytes *roster_encode_changes(const roster *state);
secret_bytes *roster_encode_snapshot(const roster *state);

void roster_keep(roster *state);
void roster_undo(roster *state);

/* Applies an entry from the log, taking its records. There must be no changes pending. False, and
 * nothing is changed, if its records are not whole. */
MUST_CHECK bool roster_apply(roster *state, pb_entry *entry);

/* Forgets receipts too old to matter, and audit records up to `archived`. */
void roster_trim(roster *state, int64_t now_ms, uint64_t archived);

#endif
