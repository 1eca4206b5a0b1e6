//! Where the wrong elements lie, in the words of someone who must find the bug.

use std::collections::BTreeSet;

/// The coordinates of a flat index.
pub fn unravel(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, size) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % size, index / size);
    }
    coordinates
}

/// What the flat indices in `wrong`, which ascend, have in common.
pub fn describe(wrong: &[usize], shape: &[usize], axes: &[String]) -> Option<String> {
    let count: usize = shape.iter().product();
    if wrong.len() == count {
        return None;
    }
    let along = |axis: usize| {
        let stride: usize = shape[axis + 1..].iter().product();
        let positions = wrong.iter().map(|index| index / stride % shape[axis]).collect();
        along_axis(&positions, shape, axis, &axes[axis])
    };
    let found: Vec<String> = (0..shape.len()).rev().filter_map(along).collect();
    if !found.is_empty() {
        return Some(format!("all {}", found.join(" and ")));
    }
    let plane: usize = shape.iter().rev().take(2).product();
    let in_plane = |period: usize| BTreeSet::from_iter(wrong.iter().map(|index| index % period));
    let words = on_border(&in_plane(plane), shape)
        .or_else(|| tail(&in_plane(count), count).map(|length| format!("in the last {length} elements")))
        .or_else(|| {
            tail(&in_plane(plane), plane).map(|length| format!("in the last {length} elements of a plane"))
        })
        .or_else(|| lane(&in_plane(count)))
        .or_else(|| lane(&in_plane(plane)))?;
    Some(format!("all {words}"))
}

fn along_axis(positions: &BTreeSet<usize>, shape: &[usize], axis: usize, name: &str) -> Option<String> {
    let (size, first) = (shape[axis], *positions.first()?);
    let unit = match shape.len() - axis {
        1 if shape.len() > 1 => "column",
        2 => "row",
        _ => "position",
    };
    match (positions.len(), tail(positions, size)) {
        (all, _) if all == size => None,
        (_, Some(1)) => Some(format!("in the last {unit} of `{name}`")),
        (_, Some(length)) => Some(format!("in the last {length} {unit}s of `{name}`")),
        (1, _) => Some(format!("in {unit} {first} of `{name}`")),
        _ => lane(positions).map(|words| format!("{words} along `{name}`")),
    }
}

/// The length of the run at the end that `positions` fills, if that is under half of `size`.
fn tail(positions: &BTreeSet<usize>, size: usize) -> Option<usize> {
    let length = size - positions.first()?;
    (length == positions.len() && 2 * length <= size).then_some(length)
}

fn lane(positions: &BTreeSet<usize>) -> Option<String> {
    let first = *positions.first().filter(|_| positions.len() > 1)?;
    let periods = [(16, "sixteenth"), (8, "eighth"), (4, "fourth"), (2, "second")];
    let (period, ordinal) =
        periods.into_iter().find(|(period, _)| positions.iter().all(|at| at % period == first % period))?;
    Some(format!("in every {ordinal} lane, from lane {}", first % period))
}

fn on_border(in_plane: &BTreeSet<usize>, shape: &[usize]) -> Option<String> {
    let [.., height, width] = *shape else { return None };
    let depth_of = |at: &usize| {
        (at / width).min(height - 1 - at / width).min(at % width).min(width - 1 - at % width) + 1
    };
    let depth = in_plane.iter().map(depth_of).max()?;
    // A few errors in the last row are a tail, not a border.
    (2 * depth < height.min(width) && *in_plane.first()? < width)
        .then(|| format!("on the border, {depth} deep"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(is_wrong: fn(usize, usize, usize) -> bool) -> Option<String> {
        let wrong: Vec<usize> = (0..3 * 7 * 9).filter(|i| is_wrong(i / 63, i / 9 % 7, i % 9)).collect();
        describe(&wrong, &[3, 7, 9], &["C".into(), "H".into(), "W".into()])
    }

    #[test]
    fn names_the_usual_bugs() {
        assert_eq!(pattern(|_, _, x| x == 8).unwrap(), "all in the last column of `W`");
        assert_eq!(pattern(|_, y, _| y >= 5).unwrap(), "all in the last 2 rows of `H`");
        assert_eq!(pattern(|c, _, _| c == 1).unwrap(), "all in position 1 of `C`");
        assert_eq!(pattern(|_, y, x| y % 6 == 0 || x % 8 == 0).unwrap(), "all on the border, 1 deep");
        assert_eq!(pattern(|_, _, x| x % 4 == 3).unwrap(), "all in every fourth lane, from lane 3 along `W`");
        assert_eq!(
            pattern(|c, y, x| (c * 63 + y * 9 + x) % 4 == 1).unwrap(),
            "all in every fourth lane, from lane 1"
        );
        assert_eq!(pattern(|_, _, _| true), None);
    }
}
