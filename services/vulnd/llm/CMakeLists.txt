ferrule_library(llm_backend
  SOURCES backend/cache.c backend/client.c backend/gemini.c backend/model.c backend/ollama.c
          backend/openai.c backend/protocol.c backend/transfer.c
  LINK io_http)

ferrule_library(llm_known
  SOURCES known/change.c known/copies.c known/demonstration.c known/embedding.c known/entries.c
          known/index.c known/index_file.c known/listing.c known/sample.c known/similarity.c
          known/walk.c known/written.c
  LINK code_parse llm_backend ml_base PkgConfig::zlib ${CSV_LIBRARY})

foreach(name basic cwe defend evidence example fix grade judge plea prosecute rebut recheck system
             weaknesses)
  ferrule_embed(built_in_${name} ask/templates/${name}.txt)
  list(APPEND built_in_templates built_in_${name}.c)
endforeach()
ferrule_library(llm_ask
  SOURCES ask/answer.c ask/evidence.c ask/hearing.c ask/opinion.c ask/slice.c ask/strategy.c
          ask/subject.c ask/template.c ${built_in_templates}
  LINK llm_known)

ferrule_library(llm_review SOURCES options.c panel.c review.c LINK llm_ask runtime)
ferrule_library(llm_score SOURCES eval/score.c eval/split.c LINK llm_ask)
ferrule_library(llm_commands
  SOURCES command_eval.c command_index.c command_scan.c command_templates.c eval/outcome.c
          eval/trial.c
  LINK llm_review llm_score)

foreach(module answer known model prompt score)
  ferrule_test(llm_${module} LINK llm_score)
endforeach()
ferrule_fuzzer(llm_data LINK llm_ask)
ferrule_fuzzer(llm_reply LINK llm_ask)
