/* Shows results to people. Everything here starts from the JSON that --json prints, so a remote
 * answer looks like a local one. */
#ifndef MALXD_CLI_PRESENT_H
#define MALXD_CLI_PRESENT_H

#include "common/io/report/report.h"
#include "common/runtime/command.h"

/* With `page`, these write to it; without, to stdout. */
void present_paragraph(report *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
void present_table(report *page, const grid *cells);

void present_verdict(report *page, const json_t *verdict, bool with_drivers);
void present_evaluation(report *page, const json_t *evaluation);
void present_answer(report *page, const json_t *reply);

/* Prints the result, as JSON or through `present`, and writes a report if `html` names a file. */
MUST_CHECK bool present_result(const command_line *line, json_t *result, const char *html,
                               const char *title, void (*present)(report *, const json_t *),
                               ferrule_error *error);

/* A new object with "path" and then all of `taken`. */
json_t *present_with_path(const char *path, json_t *taken);

/* "" if it is not there. */
const char *text_in(const json_t *object, const char *key);

/* NaN if it is not there. */
double number_in(const json_t *object, const char *key);

/* A feature's value: whole if it is, and else with the digits that a float has. */
const char *value_text(char text[32], double value);
#define VALUE_TEXT(value) value_text((char[32]){0}, value)

/* As "16.3%", or "-" for NaN. */
const char *percent_text(char text[32], double share);
#define PERCENT_TEXT(share) percent_text((char[32]){0}, share)

#endif
