//! Each order that is allowed beside the nearest that is not, and random ones against enumeration.

use super::*;
use crate::nest::Statement;
use crate::testing::{index, iterations, size, value, with_loops};
use fastrand::Rng;

fn i() -> Poly {
    index(0)
}

fn j() -> Poly {
    index(1)
}

fn read(array: usize, subscripts: [Poly; 2]) -> Access {
    Access {
        array,
        subscripts: subscripts.map(Some).into(),
        is_write: false,
        is_certain: true,
        lvalue: None,
        extreme: 0,
    }
}

fn write(array: usize, subscripts: [Poly; 2]) -> Access {
    Access { is_write: true, ..read(array, subscripts) }
}

/// With the same value for every statement.
fn row(value: Poly) -> Row {
    Row::new((0..3).map(|statement| (statement, value.clone())).collect())
}

fn leaves(statements: impl IntoIterator<Item = usize>) -> Tree {
    Tree::sequence(statements.into_iter().map(Tree::Leaf))
}

fn looped(row: Row, run: Run, body: Tree) -> Tree {
    Tree::Loop { row, run, body: Box::new(body) }
}

/// Loops over `i` and `j` from 0 to `last`, around statements with these accesses.
fn square(last: Poly, statements: Vec<Vec<Access>>) -> Nest {
    let mut nest = with_loops(&[[0.into(), last.clone()], [0.into(), last.clone()]]);
    nest.original = Tree::nested(&[row(i()), row(j())], leaves(0..statements.len()));
    for accesses in statements {
        nest.statements.push(Statement {
            remainder: None,
            loops: vec![0, 1],
            domain: vec![i(), &last - &i(), j(), &last - &j()],
            multiples: Vec::new(),
            locals: Vec::new(),
            code: Vec::new(),
            accesses,
        });
    }
    nest
}

/// `a[i][j] = a[i - down][j - across]`
fn recurrence(down: i128, across: i128) -> Nest {
    square(size(), vec![vec![write(0, [i(), j()]), read(0, [i() - down, j() - across])]])
}

fn allows(nest: &Nest, order: &Tree) -> bool {
    Dependences::of(nest, &Context::new(0)).unwrap().allow(order)
}

#[test]
fn interchange_needs_no_backward_distance() {
    let swapped = Tree::nested(&[row(j()), row(i())], Tree::Leaf(0));
    assert!(allows(&recurrence(1, 0), &swapped));
    assert!(!allows(&recurrence(1, -1), &swapped));
}

#[test]
fn a_loop_is_reversed_or_vectorized_only_if_it_carries_nothing() {
    for inner in
        [looped(row(-&j()), Run::InOrder, Tree::Leaf(0)), looped(row(j()), Run::Vector, Tree::Leaf(0))]
    {
        let order = Tree::looped(row(i()), inner);
        assert!(allows(&recurrence(1, 1), &order));
        assert!(!allows(&recurrence(0, 1), &order));
        assert!(!allows(&recurrence(0, -1), &order));
    }
}

#[test]
fn tiles_need_enough_skew() {
    let tiled = |skew: i128| {
        let skewed = row(j() + &(i() * skew));
        Tree::nested(&[row(i()).tiled(4), skewed.tiled(4), row(i()), skewed], Tree::Leaf(0))
    };
    assert!(allows(&recurrence(1, -2), &tiled(2)));
    assert!(!allows(&recurrence(1, -2), &tiled(1)));
}

#[test]
fn tiles_that_wait_for_each_other_get_threads_only_in_a_wavefront() {
    let nest = recurrence(1, 1);
    let [down, across] = [i(), j()].map(|it| row(it).tiled(4));
    let shared = looped(across.clone(), Run::Shared { is_even: false }, nest.original.clone());
    assert!(allows(&nest, &Tree::looped(down.plus(&across), shared.clone())));
    assert!(!allows(&nest, &Tree::looped(down, shared)));
}

#[test]
fn distribution_keeps_a_cycle_together() {
    let context = Context::new(0);
    let pair = |lag: i128| {
        let first = vec![write(0, [i(), j()]), read(1, [i(), j() - lag])];
        square(size(), vec![first, vec![write(1, [i(), j()]), read(0, [i(), j()])]])
    };
    let distributed = Tree::sequence([0, 1].map(|it| pair(0).original.only(&[it])));
    assert!(allows(&pair(0), &distributed));
    assert!(!allows(&pair(1), &distributed));
    assert_eq!(Dependences::of(&pair(0), &context).unwrap().components(&[1, 0]), [[0], [1]]);
    assert_eq!(Dependences::of(&pair(1), &context).unwrap().components(&[1, 0]), [[1, 0]]);
}

#[test]
fn a_stride_keeps_neighbours_apart() {
    let with_step = |step| {
        let mut nest = recurrence(0, 3);
        nest.statements[0].multiples.push((j(), step));
        allows(&nest, &Tree::looped(row(i()), looped(row(j()), Run::Vector, Tree::Leaf(0))))
    };
    assert!(with_step(2));
    assert!(!with_step(3));
}

#[test]
fn a_subscript_that_is_not_known_may_be_any() {
    let mut nest = recurrence(0, 0);
    let order = Tree::looped(row(i()), looped(row(j()), Run::Vector, Tree::Leaf(0)));
    assert!(allows(&nest, &order));
    nest.statements[0].accesses[1].subscripts[1] = None;
    assert!(!allows(&nest, &order));
}

#[test]
fn one_iteration_may_be_all_that_orders_a_loop() {
    let context = Context::new(0);
    let nest = square(size(), vec![vec![write(0, [i(), j()]), read(0, [i(), i()])]]);
    let inner = Dependences::of(&nest, &context).unwrap().inside(&row(i()));
    assert!(!inner.is_free(&row(j())));
    assert!(inner.is_free_but_for(1, &i()));
    assert!(!inner.is_free_but_for(1, &(i() + 1)));
}

#[test]
fn a_spent_budget_allows_nothing() {
    let context = Context::new(0);
    let nest = recurrence(1, 0);
    let dependences = Dependences::of(&nest, &context).unwrap();
    assert!(dependences.allow(&nest.original));
    context.set_budget(1);
    assert!(!dependences.allow(&nest.original));
    assert!(Dependences::of(&nest, &context).is_none());
}

/// A statement, and its indices.
type Execution = (usize, Vec<i128>);

fn conflict(nest: &Nest, first: &Execution, second: &Execution) -> bool {
    let element = |access: &Access, indices| {
        (access.array, Vec::from_iter(access.subscripts.iter().flatten().map(|it| value(it, 0, indices))))
    };
    nest.statements[first.0].accesses.iter().any(|a| {
        let mut others = nest.statements[second.0].accesses.iter();
        others.any(|b| (a.is_write || b.is_write) && element(a, &first.1) == element(b, &second.1))
    })
}

fn is_sure_to_precede(order: &Tree, first: &Execution, second: &Execution) -> bool {
    let time = |step: Step, (statement, indices): &Execution| match step {
        Step::Part(at) => at as i128,
        Step::Loop(row, _) => {
            row.quotients(*statement).map(|(it, size)| value(it, 0, indices).div_euclid(size.into())).sum()
        }
    };
    for (own, other) in order.path(first.0).into_iter().zip(order.path(second.0)) {
        if time(own, first) != time(other, second) {
            let is_parallel = matches!(own, Step::Loop(_, Run::Vector | Run::Shared { .. }));
            return !is_parallel && time(own, first) < time(other, second);
        }
    }
    false
}

fn random_affine(random: &mut Rng) -> Poly {
    i() * random.i128(-1..=1) + &(j() * random.i128(-1..=1)) + random.i128(-1..=1)
}

fn random_accesses(random: &mut Rng) -> Vec<Access> {
    let mut near =
        |own: Poly| if random.u8(..6) == 0 { random_affine(random) } else { own + random.i128(-1..=1) };
    let [target, source] = [(); 2].map(|()| [near(i()), near(j())]);
    vec![write(random.usize(..2), target), read(random.usize(..2), source)]
}

/// Up to two random loops, around the original nest or its statements' own loops.
fn random_order(random: &mut Rng, nest: &Nest) -> Tree {
    let mut order = match random.u8(..4) {
        0 => Tree::sequence([0, 1].map(|it| nest.original.only(&[it]))),
        1 => Tree::nested(&[row(j()), row(i())], leaves([1, 0])),
        _ => nest.original.clone(),
    };
    for _ in 0..random.usize(..3) {
        let first = random_affine(random);
        let second = &first + random.i128(0..=1);
        let row = Row::new([(0, first), (1, second)].into()).tiled(random.i64(1..=3));
        order = looped(row, if random.u8(..4) == 0 { Run::Vector } else { Run::InOrder }, order);
    }
    order
}

#[test]
fn an_order_is_allowed_just_if_it_keeps_every_conflict_in_order() {
    let context = Context::new(0);
    let mut random = Rng::with_seed(1);
    let mut allowed = 0;
    for _ in 0..60 {
        let nest = square(3.into(), vec![random_accesses(&mut random), random_accesses(&mut random)]);
        let executions =
            Vec::from_iter(iterations(&nest, 0).into_iter().flat_map(|it| [(0, it.clone()), (1, it)]));
        let mut conflicts = Vec::new();
        for (at, first) in executions.iter().enumerate() {
            conflicts.extend(
                executions[at + 1..].iter().filter(|it| conflict(&nest, first, it)).map(|it| (first, it)),
            );
        }
        let dependences = Dependences::of(&nest, &context).unwrap();
        for _ in 0..10 {
            let order = random_order(&mut random, &nest);
            let is_legal = conflicts.iter().all(|(first, second)| is_sure_to_precede(&order, first, second));
            assert_eq!(dependences.allow(&order), is_legal, "{conflicts:?} {order:?}");
            allowed += usize::from(is_legal);
        }
    }
    assert!((100..500).contains(&allowed), "{allowed}");
}

#[test]
fn components_are_the_cycles_with_the_lowest_ready_one_first() {
    const NODES: usize = 6;
    let mut random = Rng::with_seed(2);
    for _ in 0..300 {
        let edges =
            Vec::from_iter((0..random.usize(..10)).map(|_| (random.usize(..NODES), random.usize(..NODES))));
        let mut reaches: [[bool; NODES]; NODES] =
            std::array::from_fn(|from| std::array::from_fn(|to| from == to));
        for _ in 0..NODES {
            for &(via, to) in &edges {
                for from in &mut reaches {
                    from[to] |= from[via];
                }
            }
        }
        let mut left = Vec::from_iter(0..NODES);
        for component in ordered_components(NODES, edges.iter().copied()) {
            let is_ready =
                |it: &usize| left.iter().all(|other| !reaches[*other][*it] || reaches[*it][*other]);
            let first = left.iter().copied().find(is_ready).unwrap();
            let cycle = Vec::from_iter((0..NODES).filter(|it| reaches[first][*it] && reaches[*it][first]));
            assert_eq!(component, cycle, "{edges:?}");
            left.retain(|it| !cycle.contains(it));
        }
        assert!(left.is_empty(), "{edges:?}");
    }
}
