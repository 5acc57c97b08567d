# clang-tidy's checks for CUDA and OpenCL files.
Checks: >
  -*,
  clang-diagnostic-*,
  bugprone-integer-division,
  bugprone-macro-repeated-side-effects,
  bugprone-suspicious-missing-comma,
  bugprone-suspicious-semicolon,
  bugprone-swapped-arguments,
  bugprone-too-small-loop-variable,
  clang-analyzer-core.*,
  clang-analyzer-deadcode.*,
  misc-redundant-expression,
  readability-duplicate-include,
  readability-function-size,
  readability-misleading-indentation
WarningsAsErrors: '*'
HeaderFilterRegex: '(^|/)(tests|examples|bench|include/glassgpu)/'
CheckOptions:
  readability-function-size.LineThreshold: 120
