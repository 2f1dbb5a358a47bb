#include "services/vulnd/llm/commands.h"
#include "services/vulnd/llm/review.h"

int review_scan_command(int argc, char **argv)
{
    g_auto(review) second;
    review_init(&second);
    return code_scan_command(argc, argv, &second.pass);
}
