#include "services/vulnd/llm/ask/opinion.h"

void opinion_clear(opinion *view)
{
    g_free(view->voters);
    g_free(view->fix);
    g_free(view->reason);
    *view = (opinion){0};
}

const char *verdict_name(verdict decision)
{
    return (const char *[]){"undetermined", "clean", "vulnerable"}[decision];
}

static unsigned weight(const opinion *view)
{
    static const unsigned weights[] = {
        [VERDICT_CLEAN] = 0, [VERDICT_UNDETERMINED] = 10, [VERDICT_VULNERABLE] = 20};
    return weights[view->verdict] + view->grade;
}

void opinion_add_part(opinion *whole, opinion *part)
{
    if (!whole->reason || weight(part) > weight(whole)) {
        opinion_clear(whole);
        *whole = *part;
        *part = (opinion){0};
    }
    opinion_clear(part);
}

static opinion hung(const opinion *views, size_t count)
{
    GString *reason = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (views[i].verdict == VERDICT_UNDETERMINED)
            g_string_append(reason, views[i].reason);
        else
            g_string_append_printf(reason, "%s finds it %s", views[i].voters,
                                   verdict_name(views[i].verdict));
        g_string_append(reason, i + 1 < count ? "; " : "");
    }
    return (opinion){
        .reason = g_string_free(g_string_prepend(reason, count > 1 ? "no majority: " : ""), FALSE)};
}

opinion opinion_vote(const opinion *views, size_t count)
{
    size_t votes[3] = {0};
    for (size_t i = 0; i < count; i++)
        votes[views[i].verdict]++;
    verdict winner =
        votes[VERDICT_CLEAN] > votes[VERDICT_VULNERABLE] ? VERDICT_CLEAN : VERDICT_VULNERABLE;
    if (2 * votes[winner] <= count)
        return hung(views, count);

    opinion result = {0};
    GString *voters = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (views[i].verdict != winner)
            continue;
        result = voters->len ? result : views[i];
        g_string_append_printf(voters, "%s%s", voters->len ? ", " : "", views[i].voters);
    }
    if (count > 1)
        g_string_append_printf(voters, " (%zu of %zu)", votes[winner], count);
    result.reason = g_strdup(result.reason);
    result.fix = g_strdup(result.fix);
    result.voters = g_string_free(voters, FALSE);
    return result;
}
