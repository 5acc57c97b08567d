/* Every body's pull on every other, through shared tiles. */
#include "dialect.h"

KERNEL(nbody, 128, 1, IN(float4) bodies, OUT(float) accelerations, int n)
{
    SHARED float4 tile[128];
    Index i = GLOBAL_X;
    float4 self = bodies[i];
    float ax = 0;
    float ay = 0;
    float az = 0;

    for (int start = 0; start < n; start += 128) {
        tile[THREAD_X] = bodies[start + THREAD_X];
        BARRIER();
        for (int j = 0; j < 128; j++) {
            float dx = tile[j].x - self.x;
            float dy = tile[j].y - self.y;
            float dz = tile[j].z - self.z;
            float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
            float pull = tile[j].w * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        BARRIER();
    }
    accelerations[3 * i] = ax;
    accelerations[3 * i + 1] = ay;
    accelerations[3 * i + 2] = az;
}
