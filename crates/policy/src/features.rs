//! What a policy knows about one call.

use std::ops::{Index, IndexMut};

/// Declares an enum whose values have names in files.
macro_rules! named {
    ($(#[$about:meta])* $type:ident { $($(#[$doc:meta])* $value:ident = $name:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $type {
            $($(#[$doc])* $value,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$value),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }
    };
}

named! {
    /// Model files refer to features by name, so adding one keeps old models valid. Changing what
    /// one means needs a new model format version.
    Feature {
        /// A [`Stage`].
        Stage = "stage",
        LlvmInlines = "llvm_inlines",
        /// LLVM's estimate of the caller's growth, about 5 for each instruction, without its bonus
        /// for the last call of a local function.
        Cost = "cost",
        Threshold = "threshold",
        CostOfAllCalls = "cost_of_all_calls",
        CostOfOtherCalls = "cost_of_other_calls",

        /// A [`Linkage`].
        CalleeLinkage = "callee_linkage",
        /// Calls in this module, with those already inlined: all calls of one function see the
        /// same number, so they can agree to inline it away.
        CalleeUses = "callee_uses",
        CalleeAddressTaken = "callee_address_taken",
        CalleeInstructions = "callee_instructions",
        CalleeBlocks = "callee_blocks",
        CalleeLoads = "callee_loads",
        CalleeStores = "callee_stores",
        CalleeAllocas = "callee_allocas",
        CalleeCalls = "callee_calls",
        /// Its calls of functions whose bodies are in this module.
        CalleeKnownCalls = "callee_known_calls",
        CalleeLandingPads = "callee_landing_pads",
        /// The longest chain of calls below it, inlined or not.
        CalleeHeight = "callee_height",
        /// How many calls were inlined into it.
        CalleeAbsorbed = "callee_absorbed",
        CalleeHasHint = "callee_has_hint",
        CalleeCanUnwind = "callee_can_unwind",
        /// In C++'s or Rust's standard library, so other modules are likely to hold a copy.
        CalleeIsStandard = "callee_is_standard",
        CalleeIsDestructor = "callee_is_destructor",
        CalleeIsRust = "callee_is_rust",

        /// A [`Linkage`].
        CallerLinkage = "caller_linkage",
        CallerUses = "caller_uses",
        CallerInstructions = "caller_instructions",
        CallerBlocks = "caller_blocks",
        CallerCalls = "caller_calls",

        Arguments = "arguments",
        ConstantArguments = "constant_arguments",
        StackArguments = "stack_arguments",
        ResultIsUsed = "result_is_used",
        IsInvoke = "is_invoke",
        IsBeforeReturn = "is_before_return",
        /// Its block is a landing pad, or ends in `unreachable` or `resume`.
        IsOnErrorPath = "is_on_error_path",
    }
}

named! {
    /// Where in a build the inliner runs. The order is that of LLVM's `ThinOrFullLTOPhase`.
    Stage {
        NoLto = "no-lto",
        BeforeThinLink = "before-thin-link",
        ThinLink = "thin-link",
        BeforeFullLink = "before-full-link",
        FullLink = "full-link",
    }
}

/// Ordered by how surely a function vanishes once all its calls in a module are inlined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linkage {
    Local,
    /// Each module that needs it has a copy, and the linker keeps one.
    Shared,
    /// The body is here only to be inlined; the function lives elsewhere.
    Borrowed,
    Exported,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Features(pub [i32; Feature::ALL.len()]);

impl Default for Features {
    fn default() -> Self {
        Self([0; Feature::ALL.len()])
    }
}

impl Features {
    pub fn stage(&self) -> Option<Stage> {
        Stage::ALL.get(self[Feature::Stage] as usize).copied()
    }
}

impl Index<Feature> for Features {
    type Output = i32;

    fn index(&self, feature: Feature) -> &i32 {
        &self.0[feature as usize]
    }
}

impl IndexMut<Feature> for Features {
    fn index_mut(&mut self, feature: Feature) -> &mut i32 {
        &mut self.0[feature as usize]
    }
}
