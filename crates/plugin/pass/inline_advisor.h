// Asks LLVM's cost model about each call, and lets advisor.rs overrule it where that is allowed.

#include "llvm-c/Core.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Signals.h"
#include "llvm/TargetParser/Triple.h"

extern "C" {
struct DwindleAdvisor;
struct DwindleAdvice {
  int cost, threshold;
  bool inlines, hasTotal;
  int totalCost;
};
bool dwindle_inlining_is_on();
DwindleAdvisor *dwindle_advisor_new(const char *source, size_t length, int stage, int machine);
int dwindle_rust_size_level();
bool dwindle_advisor_is_trained(const DwindleAdvisor *);
bool dwindle_advisor_has_say(const DwindleAdvisor *);
bool dwindle_advisor_decide(DwindleAdvisor *, LLVMValueRef call, DwindleAdvice);
void dwindle_advisor_end_pass(DwindleAdvisor *);
void dwindle_advisor_drop(DwindleAdvisor *);

// LLVM's C interface aborts on a scalable vector.
int dwindle_stack_bytes(LLVMValueRef value) {
  auto *alloca = llvm::dyn_cast<llvm::AllocaInst>(llvm::unwrap(value));
  auto size = alloca ? alloca->getAllocationSize(alloca->getDataLayout()) : std::nullopt;
  return size ? static_cast<int>(std::min<uint64_t>(size->getKnownMinValue(), 1 << 20)) : 0;
}

// clang would take LLVM's own fatal error for a crash, dump its stack and ask for a bug report.
[[noreturn]] void dwindle_fail(const char *message, size_t length) {
  llvm::errs() << "error: " << llvm::StringRef(message, length) << "\n";
  // This removes the unfinished outputs.
  llvm::sys::RunInterruptHandlers();
  std::_Exit(1);
}
}

namespace dwindle {
using namespace llvm;

class Advisor final : public InlineAdvisor {
public:
  Advisor(Module &module, FunctionAnalysisManager &analyses, InlineParams params,
          InlineContext context)
      : InlineAdvisor(module, analyses, context), params(params), context(context),
        policy(dwindle_advisor_new(module.getSourceFileName().data(),
                                   module.getSourceFileName().size(),
                                   static_cast<int>(context.LTOPhase),
                                   machine(Triple(module.getTargetTriple())))) {
    // Rust's library is built for speed, and joins a link that is optimized for size. LLVM 23 then
    // inlines into it as at -O2, where the model expects the threshold of a build for size.
    int level = context.LTOPhase == ThinOrFullLTOPhase::FullLTOPostLink ? dwindle_rust_size_level() : 0;
    isAllForSize = level > 0;
    int limit = level == 2 ? InlineConstants::OptMinSizeThreshold : InlineConstants::OptSizeThreshold;
    if (LLVM_VERSION_MAJOR >= 23 && isAllForSize && dwindle_advisor_is_trained(policy))
      this->params.DefaultThreshold = std::min(params.DefaultThreshold, limit);
  }
  ~Advisor() override { dwindle_advisor_drop(policy); }

  void onPassExit(LazyCallGraph::SCC *) override { dwindle_advisor_end_pass(policy); }

private:
  // Copying a function of this size never pays, and costing it at each call would be slow.
  static constexpr unsigned LargestCopied = 250;
  static constexpr unsigned MostCallsCosted = 4;

  static int machine(const Triple &triple) {
    return triple.isX86() ? 0 : triple.isAArch64() ? 1 : triple.isARM() || triple.isThumb() ? 2 : 3;
  }

  // LLVM's own shouldInline and DefaultInlineAdvice emit the usual remarks.
  std::unique_ptr<InlineAdvice> getAdviceImpl(CallBase &call) override {
    auto &remarks = getCallerORE(call);
    auto costOf = [&](CallBase &asked) {
      bool explain = M.getContext().getDiagHandlerPtr()->isMissedOptRemarkEnabled("inline");
      InlineCost stock = cost(asked, params, explain ? &remarks : nullptr);
      return &asked == &call ? reconsider(call, stock) : stock;
    };
    bool mayDefer = params.EnableDeferral.value_or(false);
#if LLVM_VERSION_MAJOR >= 20
    auto &target = FAM.getResult<TargetIRAnalysis>(*call.getCalledFunction());
    auto verdict = shouldInline(call, target, costOf, remarks, mayDefer);
#else
    auto verdict = shouldInline(call, costOf, remarks, mayDefer);
#endif
    return std::make_unique<DefaultInlineAdvice>(this, call, verdict, remarks);
  }

  InlineCost reconsider(CallBase &call, const InlineCost &stock) {
    if (!stock.isVariable() || !isOpen(call))
      return stock;
    // LLVM stops at its threshold, maybe before it has met what forbids inlining.
    InlineCost full = stock ? stock : wholeCost(call);
    if (!full.isVariable())
      return stock;
    DwindleAdvice advice{growth(full), full.getThreshold(), bool(stock), false, growth(full)};
    if (!stock)
      advice.hasTotal = addOtherCalls(call, advice.totalCost);
    bool inlines = dwindle_advisor_decide(policy, wrap(&call), advice);
    if (inlines == advice.inlines)
      return stock;
    const char *reason = "dwindle's size policy";
    return inlines ? InlineCost::getAlways(reason) : InlineCost::getNever(reason);
  }

  static int growth(const InlineCost &cost) { return cost.getCost() + cost.getStaticBonusApplied(); }

  // Constant arguments make each call's cost its own. Returns whether the total is worth having.
  bool addOtherCalls(CallBase &call, int &total) {
    Function &callee = *call.getCalledFunction();
    if (callee.hasAvailableExternallyLinkage() || callee.hasNUsesOrMore(MostCallsCosted + 1))
      return false;
    for (User *user : callee.users()) {
      auto *other = dyn_cast<CallBase>(user);
      if (other == &call)
        continue;
      if (!other || other->getCalledFunction() != &callee)
        return false;
      InlineCost more = wholeCost(*other);
      if (!more.isVariable())
        return false;
      total += growth(more);
    }
    return true;
  }

  InlineCost wholeCost(CallBase &call) {
    InlineParams whole = params;
    whole.ComputeFullInlineCost = true;
    return cost(call, whole, nullptr);
  }

  // Whether the policy has a say. The multiplier is LLVM's brake on inlining through recursion.
  bool isOpen(CallBase &call) const {
    bool isForSize = isAllForSize || call.getCaller()->hasOptSize();
    if (!isForSize || context.Pass == InlinePass::EarlyInliner ||
        call.hasFnAttr(InlineConstants::FunctionInlineCostMultiplierAttributeName) ||
        !dwindle_advisor_has_say(policy))
      return false;
    Function &callee = *call.getCalledFunction();
    if (callee.hasOneUse())
      return true;
    unsigned size = 0;
    for (Instruction &instruction : instructions(callee))
      if (!isa<DbgInfoIntrinsic>(instruction) && ++size > LargestCopied)
        return false;
    return true;
  }

  InlineCost cost(CallBase &call, const InlineParams &limits, OptimizationRemarkEmitter *remarks) {
    auto &outer = FAM.getResult<ModuleAnalysisManagerFunctionProxy>(*call.getCaller());
    return getInlineCost(
        call, limits, FAM.getResult<TargetIRAnalysis>(*call.getCalledFunction()),
        [&](Function &f) -> AssumptionCache & { return FAM.getResult<AssumptionAnalysis>(f); },
        [&](Function &f) -> const TargetLibraryInfo & {
          return FAM.getResult<TargetLibraryAnalysis>(f);
        },
        [&](Function &f) -> BlockFrequencyInfo & {
          return FAM.getResult<BlockFrequencyAnalysis>(f);
        },
        outer.getCachedResult<ProfileSummaryAnalysis>(M), remarks);
  }

  InlineParams params;
  InlineContext context;
  DwindleAdvisor *policy;
  bool isAllForSize;
};

inline void registerInlineAdvisor(PassBuilder &builder) {
  if (!dwindle_inlining_is_on())
    return;
  builder.registerAnalysisRegistrationCallback([](ModuleAnalysisManager &manager) {
    manager.registerPass([] {
      return PluginInlineAdvisorAnalysis(
          [](Module &module, FunctionAnalysisManager &analyses, InlineParams params,
             InlineContext context) -> InlineAdvisor * {
            return new Advisor(module, analyses, params, context);
          });
    });
  });
}
} // namespace dwindle
