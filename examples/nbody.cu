// The pull of every body on every other, a tile of bodies at a time. Usage: nbody [BODIES]
#include "example.cuh"

constexpr int BLOCK = 128;
constexpr float SOFTENING = 0.01f;

// A body is its position and, in w, its mass.
__global__ void nbody(const float4 *bodies, float3 *accelerations, int n)
{
    __shared__ float4 tile[BLOCK];
    const float4 nothing = make_float4(0, 0, 0, 0);
    int i = blockIdx.x * BLOCK + threadIdx.x;
    float4 self = i < n ? bodies[i] : nothing;
    float3 sum = make_float3(0, 0, 0);

    for (int start = 0; start < n; start += BLOCK) {
        int j = start + threadIdx.x;
        tile[threadIdx.x] = j < n ? bodies[j] : nothing;
        __syncthreads();
        for (float4 other : tile) {
            float3 d = make_float3(other.x - self.x, other.y - self.y, other.z - self.z);
            float inverse = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + SOFTENING);
            float pull = other.w * inverse * inverse * inverse;
            sum.x += d.x * pull;
            sum.y += d.y * pull;
            sum.z += d.z * pull;
        }
        __syncthreads();
    }
    if (i < n) {
        accelerations[i] = sum;
    }
}

// Compares with the same sum in double precision.
static bool is_right(float3 found, float4 self, const float4 *bodies, int n)
{
    double error[] = {found.x, found.y, found.z};
    double magnitude = 0;
    for (int j = 0; j < n; j++) {
        double d[] = {bodies[j].x - self.x, bodies[j].y - self.y, bodies[j].z - self.z};
        double square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + SOFTENING;
        for (int axis = 0; axis < 3; axis++) {
            double term = d[axis] * bodies[j].w / (square * sqrt(square));
            error[axis] -= term;
            magnitude += fabs(term);
        }
    }
    return fabs(error[0]) + fabs(error[1]) + fabs(error[2]) <= 1e-4 * magnitude;
}

static float random_unit()
{
    return random_below(1 << 20) / float(1 << 20);
}

int main(int argc, char **argv)
{
    int n = size_argument(argc, argv, 24576, 1 << 20);
    Mirrored<float4> bodies(n);
    Mirrored<float3> accelerations(n);
    for (int i = 0; i < n; i++) {
        bodies.host[i] = {random_unit(), random_unit(), random_unit(), random_unit()};
    }
    bodies.upload();

    nbody<<<blocks_for(n, BLOCK), BLOCK>>>(bodies.device, accelerations.device, n);
    accelerations.download();

    // Of many bodies, a few hundred are checked.
    long wrong = 0;
    for (int i = n - 1; i >= 0; i -= n / 400 + 1) {
        wrong += !is_right(accelerations.host[i], bodies.host[i], bodies.host, n);
    }
    return verdict("nbody", n, wrong);
}
