// Texture filtering and addressing. The record decides; `texture --dump` prints every texel,
// coordinate and result. Each fetch gives four channels.
#include "support/numbers.h"

enum Fetch {
    LINEAR,
    LINE,
    PLANE,
    PITCHED,
    VOLUME,
    LAYERED,
    CUBE,
    GATHER,
    LEVEL,
    GRADIENT,
    LEVEL_3D
};
static const char *const FETCHES[] = {"1Dfetch", "1D",        "2D",      "2Dpitch",
                                      "3D",      "2DLayered", "Cubemap", "2Dgather",
                                      "2DLod",   "2DGrad",    "3DLod"};
static const char *const MODES[] = {"wrap", "clamp", "mirror", "border"};

// The texels of "weights" are 1 in one channel and 0 in the rest, so a result shows the filter's
// weights; those of "specials" hold infinities, NaNs and subnormals.
enum FormatId {
    FLOATS,
    WEIGHTS,
    SPECIALS,
    HALVES,
    UNORM8,
    SNORM8,
    UNORM16,
    SNORM16,
    SRGB,
    SINT8,
    UINT32
};
static const struct Format {
    const char *name;
    int bits;
    cudaChannelFormatKind kind;
    bool normalised;
} FORMATS[] = {
    {"f32", 32, cudaChannelFormatKindFloat},
    {"weights", 32, cudaChannelFormatKindFloat},
    {"specials", 32, cudaChannelFormatKindFloat},
    {"f16", 16, cudaChannelFormatKindFloat},
    {"unorm8", 8, cudaChannelFormatKindUnsigned, true},
    {"snorm8", 8, cudaChannelFormatKindSigned, true},
    {"unorm16", 16, cudaChannelFormatKindUnsigned, true},
    {"snorm16", 16, cudaChannelFormatKindSigned, true},
    {"srgb8", 8, cudaChannelFormatKindUnsigned, true},
    {"s8", 8, cudaChannelFormatKindSigned},
    {"u32", 32, cudaChannelFormatKindUnsigned},
};

struct Setup {
    Fetch fetch;
    FormatId format;
    bool filtered, normalised;
    int mode;
    int channels = 4;
    int width = 7;
    bool filtered_levels = false;
};

enum {
    SAMPLES = 2048,
    PITCH = 512,
    LEVELS = 3
};
static bool dump;

template <class T>
__global__ void sample(Fetch fetch, cudaTextureObject_t texture, const float4 *at, T *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 p = at[i];
    // clang-format off
    switch (fetch) {
    case LINEAR: out[i] = tex1Dfetch<T>(texture, (int)p.x); break;
    case LINE: out[i] = tex1D<T>(texture, p.x); break;
    case PLANE: case PITCHED: out[i] = tex2D<T>(texture, p.x, p.y); break;
    case VOLUME: out[i] = tex3D<T>(texture, p.x, p.y, p.z); break;
    case LAYERED: out[i] = tex2DLayered<T>(texture, p.x, p.y, (int)p.w); break;
    case CUBE: out[i] = texCubemap<T>(texture, p.x, p.y, p.z); break;
    case GATHER: out[i] = tex2Dgather<T>(texture, p.x, p.y, 1); break;
    case LEVEL: out[i] = tex2DLod<T>(texture, p.x, p.y, p.w); break;
    case GRADIENT: out[i] = tex2DGrad<T>(texture, p.x, p.y, {p.w / 8, 0}, {i % 2 * p.z / 8, (i >> 1 & 1) * p.z / 4}); break;
    case LEVEL_3D: out[i] = tex3DLod<T>(texture, p.x, p.y, p.z, p.w); break;
    }
    // clang-format on
}

static cudaExtent extent_of(const Setup &setup)
{
    size_t width = setup.width;
    return setup.fetch <= LINE   ? cudaExtent{width, 0, 0}
           : setup.fetch == CUBE ? cudaExtent{width, width, 6}
           : setup.fetch == VOLUME || setup.fetch == LAYERED
               ? cudaExtent{width, 4, 3}
               : cudaExtent{width, 4, setup.fetch == LEVEL_3D ? 4u : 0};
}

static u32 texel(FormatId format, int x, int y, int z, int channel, Random &random)
{
    const u32 specials[] = {0x7f800000, 0xff800000, 0x7fc12345, 0x00012345, 0x80000000, 0x7f7fffff};
    u32 bits = random.next();
    if (format == WEIGHTS) {
        return channel == x % 2 + y % 2 * 2 && z % 2 == 0 ? 0x3f800000 : 0;
    }
    if (format == SPECIALS && bits % 3 == 0) {
        return specials[random.below(6)];
    }
    if (format <= HALVES) {
        return encode(format == HALVES ? HALF : SINGLE, ldexpl((int)bits, -24 - random.below(12)));
    }
    return bits % 16 == 0 ? 1u << (FORMATS[format].bits - 1) : bits % 16 == 1 ? ~0u : bits >> 4;
}

// Returns one level's texels, in rows of PITCH bytes.
static cudaPitchedPtr make_texels(const Setup &setup, cudaExtent size, int level)
{
    static u8 texels[PITCH * 64];
    int bytes = FORMATS[setup.format].bits / 8;
    Random random = {(u64)level + 1};
    for (int row = 0; row < size.height * size.depth; row++) {
        int y = row % size.height, z = row / size.height;
        u32 values[PITCH];
        for (int i = 0; i < size.width * setup.channels; i++) {
            int x = i / setup.channels, channel = i % setup.channels;
            values[i] = low_bits(texel(setup.format, x, y, z + level, channel, random), 8 * bytes);
            memcpy(&texels[row * PITCH + i * bytes], &values[i], bytes);
        }
        if (dump) {
            printf("texels of level %d z %d y %d", level, z, y);
            print_values("", values, size.width * setup.channels);
        }
    }
    return {texels, PITCH, size.width, size.height};
}

static cudaExtent level_size(cudaExtent size, int level)
{
    return {max(size.width >> level, 1ul), max(size.height >> level, 1ul),
            max(size.depth >> level, 1ul)};
}

static void fill_array(cudaArray_t array, const Setup &setup, int level)
{
    cudaMemcpy3DParms copy = {};
    copy.extent = level_size(extent_of(setup), level);
    copy.srcPtr = make_texels(setup, copy.extent, level);
    copy.dstArray = array;
    copy.kind = cudaMemcpyHostToDevice;
    CUDA(cudaMemcpy3D(&copy));
}

static cudaResourceDesc make_resource(const Setup &setup)
{
    int bits = FORMATS[setup.format].bits, upper = setup.channels == 4 ? bits : 0;
    cudaChannelFormatDesc channels = {bits, setup.channels > 1 ? bits : 0, upper, upper,
                                      FORMATS[setup.format].kind};
    cudaExtent size = extent_of(setup);
    cudaResourceDesc resource = {};
    if (setup.fetch == LINEAR || setup.fetch == PITCHED) {
        void *memory;
        CUDA(cudaMalloc(&memory, PITCH * 4));
        CUDA(cudaMemcpy(memory, make_texels(setup, level_size(size, 0), 0).ptr, PITCH * 4,
                        cudaMemcpyDefault));
        resource.resType = setup.fetch == LINEAR ? cudaResourceTypeLinear : cudaResourceTypePitch2D;
        if (setup.fetch == LINEAR) {
            resource.res.linear = {memory, channels, size.width * setup.channels * bits / 8};
        } else {
            resource.res.pitch2D = {memory, channels, size.width, size.height, PITCH};
        }
    } else if (setup.fetch >= LEVEL) {
        resource.resType = cudaResourceTypeMipmappedArray;
        CUDA(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &channels, size, LEVELS));
        for (int level = 0; level < LEVELS; level++) {
            cudaArray_t array;
            CUDA(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
            fill_array(array, setup, level);
        }
    } else {
        unsigned flags = setup.fetch == LAYERED  ? cudaArrayLayered
                         : setup.fetch == CUBE   ? cudaArrayCubemap
                         : setup.fetch == GATHER ? cudaArrayTextureGather
                                                 : 0;
        CUDA(cudaMalloc3DArray(&resource.res.array.array, &channels, size, flags));
        fill_array(resource.res.array.array, setup, 0);
    }
    return resource;
}

static cudaTextureDesc make_sampler(const Setup &setup)
{
    cudaTextureDesc sampler = {};
    for (int i = 0; i < 4; i++) {
        sampler.addressMode[i % 3] = (cudaTextureAddressMode)setup.mode;
        sampler.borderColor[i] = setup.format == WEIGHTS ? 0 : 0.3f * i;
    }
    sampler.filterMode = (cudaTextureFilterMode)setup.filtered;
    sampler.mipmapFilterMode = (cudaTextureFilterMode)setup.filtered_levels;
    sampler.readMode = (cudaTextureReadMode)FORMATS[setup.format].normalised;
    sampler.sRGB = setup.format == SRGB;
    sampler.normalizedCoords = setup.normalised;
    sampler.maxMipmapLevelClamp = LEVELS - 1;
    return sampler;
}

// Corners, a fine sweep along x, quarters of texels, then random places inside and around.
static float coordinate(const Setup &setup, int i, int axis, int size, Random &random)
{
    const float corners[] = {0,           -0.0f,        1,        -1,   1e-40f, -1e-20f,
                             0.99999994f, 1e6f + 0.25f, -1e6f,    3e9f, -3e9f,  INFINITY,
                             -INFINITY,   NAN,          65536.5f, 0.5f};
    double unit = random.below(1 << 24) * 0x1p-24;
    if (i < 48 && axis == i / 16) {
        return corners[i % 16];
    }
    if (axis == 3 || setup.fetch == CUBE) {
        return axis == 3 ? unit * 5 - 1 : unit * 2 - 1;
    }
    double texels = i < 560    ? (axis ? 0.5 : 1.5 + (i - 48) / 1024.0)
                    : i < 800  ? (int)(unit * 20 * size) / 4.0 - 2 * size
                    : i < 1600 ? unit * size
                               : (unit * 5 - 2) * size;
    return setup.normalised ? texels / size : texels;
}

static void record(const Setup &setup)
{
    static float4 *at = managed<float4>(SAMPLES);
    static uint4 *out = managed<uint4>(SAMPLES);
    char name[128];
    snprintf(name, sizeof name, "%s %sx%d width %d %s%s %s%s", FETCHES[setup.fetch],
             FORMATS[setup.format].name, setup.channels, setup.width,
             setup.filtered ? "linear" : "point", setup.filtered_levels ? " between levels" : "",
             MODES[setup.mode], setup.normalised ? " normalised" : "");
    if (dump) {
        printf("== %s\n", name);
    }
    cudaResourceDesc resource = make_resource(setup);
    cudaTextureDesc sampler = make_sampler(setup);
    cudaTextureObject_t texture;
    if (cudaCreateTextureObject(&texture, &resource, &sampler, nullptr)) {
        printf("%s: %s\n", name, cudaGetErrorName(cudaGetLastError()));
        return;
    }
    cudaExtent size = level_size(extent_of(setup), 0);
    Random random = {1};
    for (int i = 0; i < SAMPLES; i++) {
        at[i] = {coordinate(setup, i, 0, size.width, random),
                 coordinate(setup, i, 1, size.height, random),
                 coordinate(setup, i, 2, size.depth, random), coordinate(setup, i, 3, 1, random)};
    }
    if (setup.format >= SINT8) {
        sample<<<SAMPLES / 128, 128>>>(setup.fetch, texture, at, out);
    } else {
        sample<<<SAMPLES / 128, 128>>>(setup.fetch, texture, at, (float4 *)out);
    }
    FINISH();
    Hash hashes[2];
    for (int i = 0; i < SAMPLES; i++) {
        for (u32 channel : {out[i].x, out[i].y, out[i].z, out[i].w}) {
            hashes[i >= 48].add(channel);
        }
        if (dump) {
            printf("%.9g %.9g %.9g %.9g", at[i].x, at[i].y, at[i].z, at[i].w);
            print_values("", &out[i].x, 4);
        }
    }
    printf("%s: %08x %08x\n", name, hashes[0].value(), hashes[1].value());
    CUDA(cudaDestroyTextureObject(texture));
}

static void record_addressing(bool filtered)
{
    for (Fetch fetch : {LINE, PLANE, PITCHED, VOLUME}) {
        for (int mode = 0; mode < 4; mode++) {
            record({fetch, FLOATS, filtered, false, mode});
            record({fetch, FLOATS, filtered, true, mode});
        }
    }
    for (int mode = 0; mode < 4; mode++) {
        record({PLANE, WEIGHTS, filtered, true, mode, 4, 8});
        record({PLANE, UNORM8, filtered, true, mode, 4, 30});
        record({GATHER, FLOATS, filtered, mode % 2 == 0, mode});
    }
}

static void record_formats(bool filtered)
{
    const int clamp = cudaAddressModeClamp;
    for (int id = 0; id < COUNT_OF(FORMATS); id++) {
        FormatId format = (FormatId)id;
        record({LINEAR, format, filtered, false, clamp, 4, 30});
        record({LINE, format, filtered, false, clamp, 4, 30});
        record({PLANE, format, filtered, false, cudaAddressModeBorder, 4, 30});
        record({VOLUME, format, filtered, false, clamp, 4, 6});
    }
    for (FormatId format : {FLOATS, UNORM8, SINT8}) {
        record({PLANE, format, filtered, false, clamp, 1});
        record({PLANE, format, filtered, false, clamp, 2});
    }
    for (FormatId format : {FLOATS, WEIGHTS}) {
        record({LAYERED, format, filtered, false, clamp});
        record({CUBE, format, filtered, true, clamp});
        record({CUBE, format, filtered, true, cudaAddressModeWrap});
        for (Fetch fetch : {LEVEL, GRADIENT, LEVEL_3D}) {
            record({fetch, format, filtered, true, clamp, 4, 8, false});
            record({fetch, format, filtered, true, clamp, 4, 8, true});
        }
    }
}

int main(int argc, char **argv)
{
    dump = argc > 1 && !strcmp(argv[1], "--dump");
    for (bool filtered : {false, true}) {
        record_addressing(filtered);
        record_formats(filtered);
    }
}
