#ifndef LLM_COMMANDS_H
#define LLM_COMMANDS_H

/* `ferrule code scan`, with the second pass. */
int review_scan_command(int argc, char **argv);
int review_index_command(int argc, char **argv);
int review_eval_command(int argc, char **argv);
int review_templates_command(int argc, char **argv);

#endif
