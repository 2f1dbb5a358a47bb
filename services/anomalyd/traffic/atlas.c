#include "services/anomalyd/traffic/atlas.h"

#include <sodium.h>

#include "services/anomalyd/traffic/watch.h"

#define RETIREMENT_US (SECOND_US * 30 * 24 * 60 * 60)
#define SEPARATORS "/_-.: "

G_STATIC_ASSERT(ATLAS_KEY_SIZE == crypto_shorthash_KEYBYTES);

void atlas_init(atlas *known, size_t max_topics)
{
    *known = (atlas){.topics = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
                     .families = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
                     .names = topic_baseline_new(max_topics),
                     .baseline_room = max_topics,
                     .room = max_topics + ATLAS_NEWCOMER_ROOM};
    randombytes_buf(known->hash_key, sizeof known->hash_key);
}

void atlas_clear(atlas *known)
{
    topic_baseline_free(known->names);
    g_hash_table_unref(known->topics);
    g_hash_table_unref(known->families);
}

uint64_t atlas_hash(const atlas *known, const char *text)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)text, strnlen(text, TRAFFIC_MAX_NAME),
                     known->hash_key);
    return hash;
}

atlas_topic *atlas_find(const atlas *known, const char *name)
{
    return g_hash_table_lookup(known->topics, &(uint64_t){atlas_hash(known, name)});
}

/* Takes out the id, and the separator before it: a lone letter at the end, else the last number. */
static void remove_id(char *name)
{
    char *end = strchr(name, '\0'), *start;
    if (end - name > 2 && g_ascii_isalpha(end[-1]) && strchr(SEPARATORS, end[-2])) {
        end[-2] = '\0';
        return;
    }
    while (end > name && !g_ascii_isdigit(end[-1]))
        end--;
    for (start = end; start > name && g_ascii_isdigit(start[-1]);)
        start--;
    start -= start > name && strchr(SEPARATORS, start[-1]);
    memmove(start, end, strlen(end) + 1);
}

static atlas_family *join_family(atlas *known, uint64_t key)
{
    atlas_family *family = g_hash_table_lookup(known->families, &key);
    if (!family) {
        family = g_new0(atlas_family, 1);
        family->key = key;
        g_hash_table_insert(known->families, &family->key, family);
    }
    family->members++;
    return family;
}

/* A topic's stem may be another's whole name, so both kinds of family draw on the same keys. */
static void join_families(atlas *known, atlas_topic *topic)
{
    const char *name = topic->name, *slash = strrchr(name, '/');
    g_autofree char *folded = g_str_is_ascii(name) || !g_utf8_validate(name, -1, NULL)
                                  ? g_ascii_strdown(name, -1)
                                  : g_utf8_casefold(name, -1);
    topic->families[KIN_SPELLING] = join_family(known, atlas_hash(known, folded));
    remove_id(folded);
    topic->families[KIN_STEM] = join_family(known, atlas_hash(known, folded));
    topic->families[KIN_LEAF] = join_family(known, ~atlas_hash(known, slash ? slash + 1 : name));
}

static void leave_families(atlas *known, atlas_topic *topic)
{
    topic->families[KIN_LEAF]->established -= topic->established;
    for (atlas_kin kin = 0; kin < KIN_COUNT; kin++) {
        atlas_family *family = topic->families[kin];
        if (kin < KIN_LEAF && topic->suspicions[kin].data)
            g_queue_unlink(&family->suspects, &topic->suspicions[kin]);
        if (family->latest == topic)
            family->latest = NULL;
        if (--family->members == 0)
            g_hash_table_remove(known->families, &family->key);
    }
}

static GQueue *queue_of(atlas *known, const atlas_topic *topic)
{
    return topic->established ? &known->baseline : &known->newcomers;
}

/* A long name takes the room of several topics, so that the bounds are also bounds on memory. */
static size_t cost_of(const atlas_topic *topic)
{
    return 1 + strlen(topic->name) / 256;
}

static void forget(atlas *known, atlas_topic *topic)
{
    known->room += cost_of(topic);
    known->baseline_room += topic->established ? cost_of(topic) : 0;
    g_queue_unlink(queue_of(known, topic), &topic->place);
    leave_families(known, topic);
    g_hash_table_remove(known->topics, &topic->key);
}

atlas_topic *atlas_add(atlas *known, const char *name, int64_t now_us)
{
    size_t length = strnlen(name, TRAFFIC_MAX_NAME);
    atlas_topic *topic = g_malloc0(sizeof *topic + length + 1);
    memcpy(topic->name, name, length);
    topic->key = atlas_hash(known, name);
    topic->place.data = topic;
    topic->first_us = topic->last_us = topic->account.since_us = now_us;
    for (; known->room < cost_of(topic); known->forgotten++)
        forget(known, known->newcomers.tail->data);
    known->room -= cost_of(topic);
    g_queue_push_head_link(&known->newcomers, &topic->place);
    g_hash_table_insert(known->topics, &topic->key, topic);
    join_families(known, topic);
    return topic;
}

bool atlas_establish(atlas *known, atlas_topic *topic, int64_t now_us)
{
    while (known->baseline_room < cost_of(topic)) {
        atlas_topic *oldest = g_queue_peek_tail(&known->baseline);
        if (!oldest || now_us - oldest->last_us < RETIREMENT_US)
            return false;
        topic_baseline_forget(known->names, oldest->name);
        forget(known, oldest);
    }
    known->baseline_room -= cost_of(topic);
    g_queue_unlink(&known->newcomers, &topic->place);
    g_queue_push_head_link(&known->baseline, &topic->place);
    topic_baseline_learn(known->names, topic->name);
    topic->established = true;
    topic->families[KIN_LEAF]->established++;
    return true;
}

void atlas_touch(atlas *known, atlas_topic *topic, int64_t now_us)
{
    GQueue *queue = queue_of(known, topic);
    g_queue_unlink(queue, &topic->place);
    g_queue_push_head_link(queue, &topic->place);
    topic->last_us = topic->history_us[topic->seen++ % ATLAS_HISTORY] = now_us;
}
