//! What each recursive function does to memory, by the pointer that it goes through, with no regard to extents.

use super::Obstacle;
use super::family::Family;
use super::run::{self, Access, Base, Call, Kind, Log, Options, Pointer, Value};
use crate::whole::{Field, Location, ObjectId, Targets};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Effect<'p> {
    pub base: Base,
    pub kind: Kind,
    pub member: Option<&'p str>,
    /// Whether it is all of the one thing that the base points to.
    pub is_pointee: bool,
    pub element: Option<&'p str>,
    pub targets: Targets,
    pub field: Field,
}

pub type Located<'p> = BTreeMap<Effect<'p>, Location<'p>>;

pub struct Effects<'a, 'p> {
    pub family: &'a Family<'a, 'p>,
    /// From runs that prove nothing, and so hold for any values of macros.
    pub logs: BTreeMap<ObjectId, Log<'p>>,
    /// With those of its callees, and without those on its own memory.
    of_functions: BTreeMap<ObjectId, Located<'p>>,
    /// For each parameter, the first of those that point into the same array.
    classes: BTreeMap<ObjectId, Vec<usize>>,
}

impl Effect<'_> {
    pub fn is_write(&self) -> bool {
        matches!(self.kind, Kind::Write | Kind::Update(_))
    }

    /// Whether it stays inside the struct or scalar that its base points to.
    pub fn is_confined(&self) -> bool {
        self.member.is_some() || self.is_pointee
    }
}

impl<'a, 'p> Effects<'a, 'p> {
    pub fn of(family: &'a Family<'a, 'p>) -> Result<Effects<'a, 'p>, Obstacle> {
        let logs = loop {
            let logs = BTreeMap::from_iter(
                family.recursive().map(|it| (it, run::run(family, it, &Options::default()))),
            );
            let mut allocators = family.allocators.borrow_mut();
            let known = allocators.len();
            allocators.retain(|it| !logs[it].returns_stale);
            if allocators.len() == known {
                break logs;
            }
        };
        if logs.values().any(|it| it.is_incomplete) {
            return Err(Obstacle::new("it calls too much code to be analysed"));
        }
        let classes = family.recursive().map(|it| (it, (0..family.parameters(it).len()).collect())).collect();
        let of_functions = family.recursive().map(|it| (it, Located::new())).collect();
        let mut all = Effects { family, logs, of_functions, classes };
        while all.relate() {}
        while all.spread() {}
        Ok(all)
    }

    /// Returns whether two classes have become one.
    fn relate(&mut self) -> bool {
        let mut has_changed = false;
        for (function, log) in &self.logs {
            let mut pairs = log.related.clone();
            for call in &log.calls {
                for (at, first) in self.classes[&call.callee].iter().enumerate() {
                    if let [Some(Base::Parameter(one)), Some(Base::Parameter(other))] =
                        [at, *first].map(|it| base_of(call, it))
                    {
                        pairs.insert((*one, *other));
                    }
                }
            }
            let Some(classes) = self.classes.get_mut(function) else { continue };
            for (one, other) in pairs {
                let (first, second) = (classes[one].min(classes[other]), classes[one].max(classes[other]));
                has_changed |= first != second;
                classes.iter_mut().filter(|it| **it == second).for_each(|it| *it = first);
            }
        }
        has_changed
    }

    /// Returns whether some function has got more.
    fn spread(&mut self) -> bool {
        let mut has_grown = false;
        for function in self.family.recursive() {
            let log = &self.logs[&function];
            let direct = log
                .accesses
                .iter()
                .flat_map(|it| self.of_access(function, it).into_iter().map(|effect| (effect, it.location)));
            let called = log.calls.iter().flat_map(|call| self.of_call(function, call));
            let mut all = Located::new();
            for (effect, location) in direct.chain(called).filter(|it| !it.0.base.is_own()) {
                all.entry(effect).or_insert(location);
            }
            has_grown |= all.len() > self.of_functions[&function].len();
            self.of_functions.insert(function, all);
        }
        has_grown
    }

    pub fn of_function(&self, function: ObjectId) -> &Located<'p> {
        &self.of_functions[&function]
    }

    /// Those of the recursion's own functions, each with its function.
    pub fn own(&self) -> impl Iterator<Item = (ObjectId, &Effect<'p>, Location<'p>)> {
        let each = |function: &ObjectId| {
            self.of_function(*function).iter().map({
                let function = *function;
                move |(effect, location)| (function, effect, *location)
            })
        };
        self.family.own.iter().flat_map(each)
    }

    /// The base that stands for all the parameters which point into one array.
    pub fn class(&self, function: ObjectId, base: &Base) -> Base {
        if let Base::Parameter(at) = base {
            Base::Parameter(self.classes[&function][*at])
        } else {
            base.clone()
        }
    }

    /// The parameters that point into the same array as this one, itself included.
    pub fn kin(&self, function: ObjectId, parameter: usize) -> Vec<usize> {
        let classes = &self.classes[&function];
        (0..classes.len()).filter(|it| classes[*it] == classes[parameter]).collect()
    }

    /// An access through one of several such parameters may be through any of them.
    fn with_kin(&self, function: ObjectId, effect: Effect<'p>) -> Vec<Effect<'p>> {
        let kin = match &effect.base {
            Base::Parameter(at) => self.kin(function, *at),
            Base::Below(descent) if self.kin(function, descent.parameter).len() > 1 => {
                return vec![Effect { base: Base::Unknown, ..effect }];
            }
            _ => Vec::new(),
        };
        if kin.len() < 2 {
            return vec![effect];
        }
        kin.into_iter()
            .map(|at| Effect { base: Base::Parameter(at), member: None, is_pointee: false, ..effect.clone() })
            .collect()
    }

    pub fn of_access(&self, function: ObjectId, access: &Access<'p>) -> Vec<Effect<'p>> {
        let Access { pointer, kind, element, field, .. } = access;
        let size = self.family.holder(function, &pointer.base).and_then(|it| {
            let (types, ty) = self.family.type_of(it)?;
            types.size_of(if matches!(pointer.base, Base::Static(_) | Base::Local(_)) {
                ty
            } else {
                types.pointee(ty)?
            })
        });
        let is_pointee = self.is_at_origin(function, pointer)
            && size
                .is_some_and(|it| access.size.as_ref().and_then(run::Poly::as_constant) == Some(it.into()));
        let (base, member, targets) = (pointer.base.clone(), pointer.member, access.targets.clone());
        self.with_kin(
            function,
            Effect { base, kind: *kind, member, is_pointee, element: *element, targets, field: *field },
        )
    }

    pub fn is_at_origin(&self, function: ObjectId, pointer: &Pointer) -> bool {
        self.family.origin(function, &pointer.base).as_ref() == Some(&pointer.address)
    }

    /// Those of the callee, in the caller's terms.
    pub fn of_call(&self, caller: ObjectId, call: &Call<'p>) -> Vec<(Effect<'p>, Location<'p>)> {
        let mut all = Vec::new();
        for (effect, location) in self.of_function(call.callee) {
            let mapped =
                self.mapped(caller, call, effect).into_iter().flat_map(|it| self.with_kin(caller, it));
            all.extend(mapped.map(|it| (it, *location)));
        }
        all
    }

    fn mapped(&self, caller: ObjectId, call: &Call<'p>, effect: &Effect<'p>) -> Option<Effect<'p>> {
        let loose = |base| Some(Effect { base, member: None, is_pointee: false, ..effect.clone() });
        let at = match &effect.base {
            Base::Parameter(at) => *at,
            Base::Below(descent) => descent.parameter,
            _ => return Some(effect.clone()),
        };
        let Value::Pointer(argument) = &call.arguments[at] else { return loose(Base::Unknown) };
        let has_same_type = self.family.holder(caller, &argument.base).is_some_and(|holder| {
            let pointee = |variable, is_pointer| {
                let (types, ty) = self.family.type_of(variable)?;
                let ty = if is_pointer { types.pointee(ty)? } else { ty };
                Some((types.size_of(ty), types.record(ty).map(|it| (&it.tag, &it.alias))))
            };
            let is_pointer = !matches!(argument.base, Base::Static(_) | Base::Local(_));
            pointee(holder, is_pointer) == pointee(self.family.parameter(call.callee, at), true)
        });
        match (&effect.base, &argument.base) {
            (_, Base::Null) => None,
            (Base::Parameter(_), base) if has_same_type && self.is_at_origin(caller, argument) => {
                Some(Effect { base: base.clone(), ..effect.clone() })
            }
            (Base::Parameter(_), base) => Some(Effect { member: argument.member, ..loose(base.clone())? }),
            (Base::Below(own), Base::Parameter(parameter)) if has_same_type => {
                loose(Base::Below(run::Descent { parameter: *parameter, ..own.clone() }))
            }
            (Base::Below(own), Base::Below(outer)) if outer.is_node => {
                let links = own.links.union(&outer.links).cloned().collect();
                let nodes = 2.min(own.nodes + outer.nodes);
                loose(Base::Below(run::Descent {
                    parameter: outer.parameter,
                    links,
                    nodes,
                    is_node: own.is_node,
                }))
            }
            _ => loose(Base::Unknown),
        }
    }

    pub fn may_meet(&self, one: &Effect, other: &Effect) -> bool {
        one.field.meets(other.field) && self.family.whole.pointers.may_meet(&one.targets, &other.targets)
    }

    /// Whether some call of one of the functions writes there, other than in its own memory.
    pub fn is_written_by(&self, functions: &[ObjectId], effect: &Effect) -> bool {
        let mut all = functions.iter().flat_map(|it| self.of_function(*it).keys());
        effect.kind != Kind::Leak && all.any(|it| it.is_write() && self.may_meet(it, effect))
    }

    /// Whether it may be in the way of a sibling.
    pub fn is_contested(&self, effect: &Effect) -> bool {
        self.is_written_by(&self.family.own, effect)
    }

    /// The calls among the recursion's own functions, each with its caller.
    pub fn own_calls(&self) -> impl Iterator<Item = (ObjectId, &Call<'p>)> {
        let all = self
            .family
            .own
            .iter()
            .flat_map(|caller| self.logs[caller].calls.iter().map(|call| (*caller, call)));
        all.filter(|it| self.family.own.contains(&it.1.callee))
    }

    /// The parameters that every call of a function that calls only itself passes on as they are.
    pub fn steady_parameters(&self) -> BTreeSet<usize> {
        let [function] = self.family.own[..] else { return BTreeSet::new() };
        let is_steady = |(at, parameter): &(usize, ObjectId)| {
            self.own_calls()
                .all(|(_, call)| call.arguments[*at].poly() == Some(&self.family.value_of(*parameter)))
        };
        self.family.parameters(function).into_iter().enumerate().filter(is_steady).map(|it| it.0).collect()
    }

    /// Whether the function writes all of what the parameter points to, before it reads any.
    pub fn only_defines(&self, function: ObjectId, parameter: usize, size: u64) -> bool {
        let log = &self.logs[&function];
        let base = Base::Parameter(parameter);
        let whole = (self.family.value_of(self.family.parameter(function, parameter)), i128::from(size));
        let is_covered =
            |it: &Access| it.pointer.base != base || it.kind == Kind::Write || it.stored.contains(&whole);
        let is_passed = |call: &Call| {
            (0..call.arguments.len()).any(|it| base_of(call, it) == Some(&base))
                && !call.stored.contains(&whole)
        };
        log.defined.as_ref().is_some_and(|it| it.contains(&whole))
            && log.accesses.iter().all(is_covered)
            && !log.calls.iter().any(is_passed)
    }

    /// Whether another run of the function has lost track of no pointer that is in the way of a sibling.
    pub fn foresees(&self, function: ObjectId, log: &Log<'p>) -> bool {
        let direct = log.accesses.iter().flat_map(|it| self.of_access(function, it));
        let mut all = direct.chain(log.calls.iter().flat_map(|it| self.of_call(function, it)).map(|it| it.0));
        let is_known = |effect: &Effect| self.of_function(function).keys().any(|it| it.base == effect.base);
        log.related.iter().all(|(one, other)| self.kin(function, *one).contains(other))
            && all.all(|it| it.base.is_own() || !self.is_contested(&it) || is_known(&it))
    }
}

pub fn base_of<'c>(call: &'c Call, argument: usize) -> Option<&'c Base> {
    if let Value::Pointer(pointer) = call.arguments.get(argument)? { Some(&pointer.base) } else { None }
}
