// Payne and Hanek's reduction of an angle: of the bits of 2 / pi, only the three words that decide
// x 2 / pi modulo 4 are multiplied.

// An angle, as a count modulo 4 and a rest of at most pi / 4 either way.
struct RightAngles {
  count: u32,
  rest: R,
}

const HALF_WORD = WIDTH / 2;

fn high_product(a: Word, b: Word) -> Word {
  let low = (Word(1) << HALF_WORD) - 1;
  let middle = (a & low) * (b >> HALF_WORD) + ((a & low) * (b & low) >> HALF_WORD);
  let upper = (a >> HALF_WORD) * (b & low) + (middle & low);
  return (a >> HALF_WORD) * (b >> HALF_WORD) + (middle >> HALF_WORD) + (upper >> HALF_WORD);
}

// For a finite x above pi / 4.
fn right_angles_in(x: R) -> RightAngles {
#if DOUBLE
  var digits = array(
      0lu, 0xa2f9836e4e441529lu, 0xfc2757d1f534ddc0lu, 0xdb6295993c439041lu,
      0xfe5163abdebbc561lu, 0xb7246e3a424dd2e0lu, 0x06492eea09d1921clu, 0xfe1deb1cb129a73elu,
      0xe88235f52ebb4484lu, 0xe99c7026b45f7e41lu, 0x3991d639835339f4lu, 0x9c845f8bbdf9283blu,
      0x1ff897ffde05980flu, 0xef2f118b5a0a6d1flu, 0x6d367ecf27cb09b7lu, 0x4f463f669e5fea2dlu,
      0x7527bac7ebe5f17blu, 0x3d0739f78a5292ealu, 0x6bfb5fb11f8d5d08lu, 0x56033046fc7b6bablu);
#else
  var digits = array(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u,
                     0x3c439041u, 0xfe5163abu);
#end
  let first = u32(exponent_field(x) - BIAS) + (WIDTH - FRACTION - 2);
  let w = first / WIDTH;
  let shift = first % WIDTH;
#for I 3
  let window$I = (digits[w + $I] << shift) | ((digits[w + $I + 1] >> 1) >> (WIDTH - 1 - shift));
#end
  let m = (bitcast<Word>(x) & (LEADING_BIT - 1)) | LEADING_BIT;
  var low = m * window1 + high_product(m, window2);
  var high = m * window0 + high_product(m, window1) + select(Word(), Word(1), low < m * window1);
  let count = (high + (SIGN_BIT >> 2)) >> (WIDTH - 2);
  high -= count << (WIDTH - 2);
  let before = high >= SIGN_BIT;
  if before {
    high = ~high;
    low = ~low;
  }
  let turns = (R(low) * WORD_SHARE + R(high)) * (2 * PI * WORD_SHARE);
  return RightAngles(u32(count), with_sign(turns, before));
}
