//! What the parts of a model are built with.

use crate::compile::{Compiler, Env, Operand};
use crate::logic::{Node, Var};
use crate::lower::{Exhibit, Lowering, Names, too_complex};
use crate::source::{Mistake, Origin};
use crate::{Elements, Flaw, Known, Row, Site, Specification, Type, Variable};

/// How long the evaluation of a value for a report may take. A larger set is not shown.
const SHOWING_STEPS: u32 = 256;

pub(crate) struct Builder<'a> {
    pub specification: &'a Specification,
    pub elements: &'a Elements,
    pub variables: &'a [Variable],
    /// The carrier sets, constants and variables, and the parameters of the event that is being built.
    pub names: Names,
    /// What is known not to evaluate.
    pub remarks: Vec<Mistake>,
}

impl<'a> Builder<'a> {
    /// Lowers the formula of `what`, such as "guard `g1` of open".
    pub fn lower<T>(
        &mut self,
        origin: Origin,
        what: &str,
        lower: impl FnOnce(&mut Lowering<'_>) -> Result<T, Mistake>,
    ) -> Result<(T, Vec<Exhibit>), Mistake> {
        let mut lowering = Lowering::new(&self.specification.sources, self.elements, &self.names, origin);
        let lowered = lower(&mut lowering)
            .map_err(|Mistake(site, message)| Mistake(site, format!("{what}: {message}")))?;
        self.remarks.extend(lowering.flaw.map(|(flaw, site)| Mistake(site, format!("{what} {flaw}"))));
        Ok((lowered, lowering.exhibits))
    }

    /// Compiles formulas of `what` in which `parameters` have values.
    pub fn compile<T>(
        &mut self,
        parameters: &[Var],
        (what, site): (&str, Site),
        compile: impl FnOnce(&mut Compiler<'a>) -> T,
    ) -> Result<T, Mistake> {
        let mut compiler = Compiler::new(self.elements, parameters);
        let compiled = compile(&mut compiler);
        self.remarks
            .extend(compiler.stuck_at.map(|site| Mistake(site, format!("{what} {}", Flaw::Unbounded))));
        if compiler.is_exhausted() { Err(too_complex(site)) } else { Ok(compiled) }
    }

    /// Compiles those exhibits that need nothing but `parameters`, each once.
    pub fn exhibits(&self, exhibits: Vec<Exhibit>, parameters: &[Var]) -> Vec<Shown> {
        let mut all = Vec::<Shown>::new();
        for Exhibit { text, columns, ty } in exhibits {
            if columns.iter().all(|it| Node::from(it).needs_only(parameters))
                && all.iter().all(|it| it.text != text)
            {
                let mut compiler = Compiler::new(self.elements, parameters);
                let columns = columns.iter().map(|column| compiler.term(column)).collect();
                all.extend((!compiler.is_exhausted()).then_some(Shown { text, columns, ty }));
            }
        }
        all
    }
}

/// A compiled [`Exhibit`].
pub(crate) struct Shown {
    text: String,
    columns: Vec<Operand>,
    ty: Type,
}

impl Shown {
    /// `Owner(file) = ann`, if it has a value that is small enough.
    pub fn line(&self, env: &mut Env<'_>) -> Option<String> {
        env.steps = SHOWING_STEPS;
        let row = self.columns.iter().map(|column| column.get(env)).collect::<Known<Row>>().ok()?;
        Some(format!("{} = {}", self.text, env.elements.show(&row, &self.ty, env.world)))
    }
}
