/* Does nothing, for the cost of a launch. */
#include "dialect.h"

KERNEL(empty, 32, 1, OUT(int) out, int n)
{
}
