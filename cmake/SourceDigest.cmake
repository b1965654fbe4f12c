# cmake -DSOURCES=FILE;... -DOUTPUT=FILE -P SourceDigest.cmake: defines fg::jit::source_digest().
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
file(WRITE ${OUTPUT} "namespace fg::jit {\nconst char* source_digest() { return \"${digest}\"; }\n}\n")
