/* Runs any Meaning, a lane at a time. */
#include "exec/family.h"

#include <fenv.h>

static int host_rounding(Rounding rounding)
{
    return rounding == ROUND_RZ   ? FE_TOWARDZERO
           : rounding == ROUND_RM ? FE_DOWNWARD
           : rounding == ROUND_RP ? FE_UPWARD
                                  : FE_TONEAREST;
}

bool run_meaning(Warp *warp, const Step *step)
{
    int rounding = host_rounding(step->inst.rounding);
    if (rounding != FE_TONEAREST) {
        fesetround(rounding);
    }
    FOR_EACH_LANE_IN (lane, warp->active) {
        uint64_t in[4] = {0};
        for (unsigned s = 0; s < step->inst.source_count; s++) {
            in[s] = warp_get(warp, step, s, lane);
        }
        warp_set(warp, step, 0, lane, step->meaning(&step->inst, in[0], in[1], in[2], in[3]));
    }
    if (rounding != FE_TONEAREST) {
        fesetround(FE_TONEAREST);
    }
    return true;
}
