// One thread merges the few rows of B that a short row of A selects, with a cursor in each.

const NO_COLUMN = 0x7fffffff;

#for W WAYS
var<private> place$W: i32;
var<private> end$W: i32;
var<private> head$W: i32;
#end

fn head_at(q: i32, end: i32) -> i32 {
  if q < end { return b_indices_get(q); }
  return NO_COLUMN;
}

fn open_cursors(begin: i32, entries: i32) {
#for W WAYS
  place$W = 0;
  end$W = 0;
  if $W < entries {
    let k = a_indices_get(begin + $W);
    place$W = b_offsets_get(k);
    end$W = b_offsets_get(k + 1);
  }
#end
#for W WAYS
  head$W = head_at(place$W, end$W);
#end
}

// The next column of the product, or NO_COLUMN.
fn least_head() -> i32 {
  var column = NO_COLUMN;
#for W WAYS
  column = min(column, head$W);
#end
  return column;
}

// Moves on the cursors that are at that column.
fn pass_column(column: i32) {
#for W WAYS
  if head$W == column {
    place$W++;
    head$W = head_at(place$W, end$W);
  }
#end
}
