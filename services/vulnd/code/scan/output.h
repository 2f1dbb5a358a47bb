/* A scan's report, in each format. The findings have been through code_sift. */
#ifndef CODE_OUTPUT_H
#define CODE_OUTPUT_H

#include "common/sdk/member/json.h"
#include "services/vulnd/code/finding.h"

#define CODE_REPORT_FORMAT "ferrule-code-scan/1"

/* Numbered as in CodeFormat. */
typedef enum { FORMAT_JSON = 1, FORMAT_TEXT, FORMAT_SARIF, FORMAT_HTML } code_format;

/* `root` is the absolute folder from which SARIF gives paths; or NULL to leave them as they are.
 * Free the text with g_free. */
char *code_output(const code_results *results, code_format format, const char *root);

char *output_text(const code_results *results);
char *output_html(const code_results *results);
json_t *output_json(const code_results *results);
json_t *output_sarif(const code_results *results, const char *root);

/* The reverse of output_json; NULL if it is something else. */
code_results *output_read_json(json_t *report);

/* "3 findings in 12 files ...", and "src/a.c:10-20". Free them with g_free. */
char *output_summary(const code_results *results);
char *output_lines(const code_omission *omission);

#endif
