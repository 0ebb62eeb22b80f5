//! Reductions whose clause combines the threads' parts by another operator than the loop's own.

use super::Case;
use ctree::BinaryOp;
use ctree::facts::{Plan, Role};

/// Those that OpenMP defines. What a declared reduction does is not known.
const OPERATORS: [&str; 10] = ["+", "-", "*", "&", "|", "^", "&&", "||", "min", "max"];

impl Case<'_> {
    pub(super) fn wrong_operators(&self, plan: &Plan) -> Vec<String> {
        let mut updates = Vec::new();
        for copy in &plan.copies {
            let operator = match &copy.role {
                Role::Reduction { operator: BinaryOp::Sub } => "+".to_owned(),
                Role::Reduction { operator } => operator.to_string(),
                Role::Extremum { rule } => (if rule.is_minimum() { "min" } else { "max" }).to_owned(),
                _ => continue,
            };
            updates.push((&copy.name, operator));
        }
        for induction in plan.inductions.iter().filter(|it| self.is_only_counted(it.symbol)) {
            updates.push((&self.site.unit.symbols[induction.symbol].name, "+".to_owned()));
        }
        let mut messages = Vec::new();
        for (name, operator) in updates {
            if let Some(listed) = self.listed_operator(name).filter(|listed| !may_agree(listed, &operator)) {
                messages.push(format!(
                    "the loop updates `{name}` with `{operator}`, but the threads' parts are combined with \
                     `{listed}`; the clause should be `reduction({operator}:{name})`"
                ));
            }
        }
        messages
    }

    fn listed_operator(&self, name: &str) -> Option<&str> {
        self.sharing.own.arguments("reduction").find_map(|clause| {
            let (head, list) = clause.split_once(':')?;
            let operator = head.rsplit(',').next()?.trim();
            let is_listed = list.split(',').any(|it| it.split('[').next().map(str::trim) == Some(name));
            (is_listed && OPERATORS.contains(&operator)).then_some(operator)
        })
    }
}

/// For flags, several operators say "any" or "all".
fn may_agree(listed: &str, update: &str) -> bool {
    let is_pair = |logical: &[&str], others: &[&str]| {
        let is_either = |it| logical.contains(&it) || others.contains(&it);
        logical.contains(&listed) && is_either(update) || logical.contains(&update) && is_either(listed)
    };
    listed == update
        || (listed, update) == ("-", "+")
        || is_pair(&["|", "||"], &["+", "^", "max"])
        || is_pair(&["&", "&&"], &["*", "min"])
}
