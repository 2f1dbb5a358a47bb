ferrule_library(ml_word_vectors SOURCES skip_gram.c word_vectors.c LINK ml_base)
ferrule_library(ml_bert SOURCES bert.c bert_open.c bert_tune.c safetensors.c wordpiece.c
                LINK ml_base ${BLAS_LIBRARY})
ferrule_library(ml_hub SOURCES hub.c LINK ml_bert io_http)
# Lets the loops over vectors vectorise; results stay the same.
target_compile_options(ml_word_vectors PRIVATE -O3 -fno-math-errno)
target_compile_options(ml_bert PRIVATE -O3 -fno-math-errno)

ferrule_test(word_vectors LINK ml_word_vectors)
ferrule_test(wordpiece LINK ml_bert)
foreach(subject safetensors wordpiece)
  ferrule_fuzzer(${subject} LINK ml_bert)
endforeach()
ferrule_fuzzer(word_vectors LINK ml_word_vectors)
