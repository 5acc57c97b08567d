/* Doubles: steps of an orbit, with a square root and a division each. */
#include "dialect.h"

KERNEL(orbit, 128, 1, IN(float) speeds, OUT(double) out, int n)
{
    Index i = GLOBAL_X;
    if (i < n) {
        double x = 1;
        double y = 0;
        double vx = 0;
        double vy = 0.8 + 0.4 * speeds[i];
        for (int step = 0; step < 32; step++) {
            double square = x * x + y * y;
            double pull = 0.05 / (square * sqrt(square));
            vx -= pull * x;
            vy -= pull * y;
            x += 0.05 * vx;
            y += 0.05 * vy;
        }
        out[i] = x + y;
    }
}
