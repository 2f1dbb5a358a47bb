/* The text of each file in templates/, which the build embeds. */
#ifndef LLM_BUILT_IN_H
#define LLM_BUILT_IN_H

extern const char built_in_basic[];
extern const char built_in_cwe[];
extern const char built_in_defend[];
extern const char built_in_evidence[];
extern const char built_in_example[];
extern const char built_in_fix[];
extern const char built_in_grade[];
extern const char built_in_judge[];
extern const char built_in_plea[];
extern const char built_in_prosecute[];
extern const char built_in_rebut[];
extern const char built_in_recheck[];
extern const char built_in_system[];
extern const char built_in_weaknesses[];

#endif
