/* nvcc gives host code these functions, and clang does not. */
template <typename A, typename B> __host__ auto min(A a, B b) -> decltype(a + b);
template <typename A, typename B> __host__ auto max(A a, B b) -> decltype(a + b);
