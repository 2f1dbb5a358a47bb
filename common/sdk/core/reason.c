#include <ferrule/message.h>

static const struct {
    const char *name;
    const char *text;
} reasons[FERRULE_REASON_COUNT] = {
    [FERRULE_ACCEPTED] = {"accepted", "accepted"},
    [FERRULE_MALFORMED] = {"malformed", "not a sealed frame, or cut short"},
    [FERRULE_OVERSIZED] = {"oversized", "larger than any frame may be"},
    [FERRULE_UNSUPPORTED] = {"unsupported",
                             "a kind of frame that this transport or group does not use"},
    [FERRULE_NO_GROUP] = {"no_group", "this member may not subscribe to a group with this topic"},
    [FERRULE_KEY_NOT_HELD] = {"key_not_held", "key not held: it is outside this membership"},
    [FERRULE_KEY_RETIRED] = {"key_retired", "sealed under a key long after it was replaced"},
    [FERRULE_FORGED] = {"forged", "forged, altered, or moved from another topic"},
    [FERRULE_UNKNOWN_SENDER] = {"unknown_sender", "its sender may not publish to this group"},
    [FERRULE_REVOKED_SENDER] = {"revoked_sender", "its sender has been revoked"},
    [FERRULE_BAD_SIGNATURE] = {"bad_signature", "not signed as the group requires"},
    [FERRULE_REPLAYED] = {"replayed", "a replay of a frame already seen"},
    [FERRULE_STALE] = {"stale", "stale: older than the group's maximum age"},
    [FERRULE_FUTURE] = {"future", "dated more than five minutes ahead"},
    [FERRULE_NOT_RECORDED] = {"not_recorded", "a command that could not be recorded as seen"},
};

const char *ferrule_reason_name(ferrule_reason reason)
{
    return reason < FERRULE_REASON_COUNT ? reasons[reason].name : "unknown";
}

const char *ferrule_reason_text(ferrule_reason reason)
{
    return reason < FERRULE_REASON_COUNT ? reasons[reason].text : "unknown";
}
