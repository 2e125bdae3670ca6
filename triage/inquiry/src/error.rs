/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The recording could not answer.
    #[error(transparent)]
    Timeline(#[from] rootward_timeline::Error),
    /// The slice could not.
    #[error(transparent)]
    Slice(#[from] rootward_slice::Error),
    /// The run has no slice.
    #[error(
        "this run cannot be followed value by value, as is so for a hang or a stack exhaustion; \
         its stack and variables at the crash can be read"
    )]
    NotSliced,
    /// A point was found by a watchpoint, where the slice has no steps.
    #[error("values cannot be followed from this moment; its stack and variables can be read")]
    OutsideSlice,
    /// A step has no moment.
    #[error("that moment was not found again in the recording; try one beside it")]
    Lost,
    /// The text names no point.
    #[error(
        "that names no moment; give `crash`, `cause`, `step:N`, `FILE:LINE` or an answer's `at`"
    )]
    NoSuchPoint,
    /// A handle is from another run.
    #[error(
        "that `at` is of another crash, or of a recording that has been closed; \
         ask again the question that gave it"
    )]
    StaleHandle,
    /// The finding has fewer steps.
    #[error("there is no such step; this crash has steps 1 to {0}")]
    NoSuchStep(usize),
    /// The step was not seen in this run.
    #[error("that step has no moment in this recording; try `crash`, or its `FILE:LINE`")]
    StepNotFound,
    /// The line ran less often.
    #[error("that line was seen to run {0} times before the crash; it may have no code of its own")]
    LineNotRun(usize),
    /// Nothing follows the line.
    #[error("that line does not finish before the crash")]
    NothingAfter,
    /// The stack is shallower.
    #[error("there is no such frame; the stack has {0}")]
    NoSuchFrame(usize),
    /// The expression is malformed.
    #[error("cannot read the expression: {0}")]
    Syntax(&'static str),
    /// No variable has the name.
    #[error(
        "no variable `{0}` is in scope in that frame; list the variables, or try another frame"
    )]
    NoSuchVariable(String),
    /// Debug info has no variables here.
    #[error(
        "the build names no variables here, as under -gline-tables-only; use a register such as \
         `$rdi`, an address such as `*(u32*)0x1234`, or an `expression` from another answer"
    )]
    NoVariables,
    /// The type has no such field.
    #[error("there is no field `{0}`; evaluate what comes before it to see the fields")]
    NoSuchField(String),
    /// An operator does not fit its operand.
    #[error("{0}")]
    Misuse(&'static str),
    /// The compiler did not keep it.
    #[error("that value is optimised away at this moment; try one nearer to its use")]
    OptimisedAway,
    /// Nothing is mapped there.
    #[error("the memory at {0:#x} cannot be read at that moment")]
    Unreadable(u64),
}
