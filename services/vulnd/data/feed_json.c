/* NVD's API 2.0, CISA's exploited list and CSAF all keep their entries in "vulnerabilities". That
 * array is parsed an entry at a time, since a year of NVD as one tree would take gigabytes. */
#include "services/vulnd/data/feed_formats.h"

enum { VALUE_MAX_BYTES = 32 << 20 };

typedef struct {
    const GString *content;
    const char *name, *at;
    const feed_sink *sink;
    json_t *head;    /* the document's other members, so far */
    json_t *waiting; /* CSAF's entries, whose products may be defined further on */
    cve_draft *draft;
    bool recognised;
    ferrule_error *error;
} json_feed;

static bool deliver(json_feed *feed)
{
    feed->recognised = true;
    return cve_draft_deliver(feed->draft, feed->sink, feed->error) ||
           error_set(feed->error, FERRULE_INVALID, "%s, before byte %td: %s", feed->name,
                     feed->at - feed->content->str, feed->error->message);
}

static bool take_item(json_feed *feed, json_t *item)
{
    const json_t *cve = json_object_get(item, "cve");
    if (json_is_object(cve)) {
        cve_draft_from_nvd(feed->draft, cve);
        return deliver(feed);
    }
    if (json_object_get(item, "cveID")) {
        cve_draft_from_kev(feed->draft, item);
        return deliver(feed);
    }
    if (json_is_string(cve))
        json_array_append(feed->waiting, item);
    return true;
}

static bool finish_document(json_feed *feed)
{
    if (json_object_get(feed->head, "cveMetadata")) {
        cve_draft_from_record(feed->draft, feed->head);
        return deliver(feed);
    }
    g_autoptr(json_t) products = csaf_products(feed->head);
    for (size_t index = 0; index < json_array_size(feed->waiting); index++) {
        cve_draft_from_csaf(feed->draft, feed->head, products,
                            json_array_get(feed->waiting, index));
        if (!deliver(feed))
            return false;
    }
    return true;
}

static bool refuse(const json_feed *feed, const char *cause)
{
    return error_set(feed->error, FERRULE_INVALID,
                     "%s is not whole JSON: %s, after byte %td; copy or download it again",
                     feed->name, cause, feed->at - feed->content->str);
}

static bool take(json_feed *feed, char mark)
{
    feed->at += strspn(feed->at, " \t\r\n");
    bool found = *feed->at == mark;
    feed->at += found;
    return found;
}

static json_t *take_value(json_feed *feed)
{
    json_error_t failure;
    size_t left = feed->content->len - (size_t)(feed->at - feed->content->str);
    json_t *value = json_loadb(feed->at, MIN(left, VALUE_MAX_BYTES),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &failure);
    if (value)
        feed->at += failure.position;
    else if (failure.position >= VALUE_MAX_BYTES)
        error_format(feed->error, FERRULE_INVALID,
                     "%s has a record of over %d MiB; give NVD's data in the form of its API 2.0",
                     feed->name, VALUE_MAX_BYTES >> 20);
    else
        (void)refuse(feed, failure.text);
    return value;
}

static bool take_items(json_feed *feed)
{
    if (take(feed, ']'))
        return feed->recognised = true;
    do {
        g_autoptr(json_t) item = take_value(feed);
        if (!item || !take_item(feed, item))
            return false;
    } while (take(feed, ','));
    return take(feed, ']') || refuse(feed, "a list never ends");
}

static bool take_member(json_feed *feed)
{
    g_autoptr(json_t) key = take_value(feed);
    if (!key)
        return false;
    if (!json_is_string(key) || !take(feed, ':'))
        return refuse(feed, "a name and a colon are expected");
    if (strcmp(json_string_value(key), "vulnerabilities") == 0 && take(feed, '['))
        return take_items(feed);
    return json_object_set_new(feed->head, json_string_value(key), take_value(feed)) == 0;
}

/* Documents may follow one another, as in JSON Lines. */
static bool take_document(json_feed *feed)
{
    json_object_clear(feed->head);
    json_array_clear(feed->waiting);
    if (take(feed, '}'))
        return true;
    do {
        if (!take_member(feed))
            return false;
    } while (take(feed, ','));
    return (take(feed, '}') || refuse(feed, "an object never ends")) && finish_document(feed);
}

feed_outcome feed_parse_json(GString *content, const char *name, const feed_sink *sink,
                             ferrule_error *error)
{
    g_autoptr(json_t) head = json_object(), waiting = json_array();
    g_auto(cve_draft) draft = {0};
    json_feed feed = {content, name, content->str, sink, head, waiting, &draft, false, error};
    while (take(&feed, '{'))
        if (!take_document(&feed))
            return FEED_FAILED;
    if (*feed.at && !refuse(&feed, "something follows its end"))
        return FEED_FAILED;
    return feed.recognised ? FEED_READ : FEED_UNKNOWN;
}
