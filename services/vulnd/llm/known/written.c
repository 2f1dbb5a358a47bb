#include "services/vulnd/llm/known/written.h"

static guint first_at_line(const GArray *tokens, uint32_t line)
{
    guint low = 0, high = tokens->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(tokens, code_token, middle).line < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Only lines tie the parsed text to the source, so functions that share one are taken as parsed. */
GArray *written_tokens(const code_unit *unit, size_t index, const GArray *source)
{
    code_function **function = (code_function **)unit->functions->pdata + index;
    if ((index > 0 && function[-1]->last_line >= function[0]->first_line) ||
        (index + 1 < unit->functions->len && function[0]->last_line >= function[1]->first_line))
        return code_function_tokens(*function);
    guint first = first_at_line(source, function[0]->first_line);
    guint end = first_at_line(source, function[0]->last_line + 1);
    GArray *tokens = g_array_new(FALSE, FALSE, sizeof(code_token));
    return end > first
               ? g_array_append_vals(tokens, &g_array_index(source, code_token, first), end - first)
               : tokens;
}
