// A whole program whose time goes to a library's large kernels.
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <random>
#include <vector>

int main()
{
    std::vector<unsigned> keys(1 << 22);
    std::generate(keys.begin(), keys.end(), std::mt19937(1));
    thrust::device_vector<unsigned> on_device(keys.begin(), keys.end());
    thrust::sort(on_device.begin(), on_device.end());
    thrust::copy(on_device.begin(), on_device.end(), keys.begin());
    return std::is_sorted(keys.begin(), keys.end()) ? 0 : 1;
}
