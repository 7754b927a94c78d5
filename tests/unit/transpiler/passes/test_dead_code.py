from pass_text import assert_rewrites
from tostatic.transpiler.passes.dead_code import eliminate_dead_code


def test_unused_math_goes_but_a_write_through_a_view_stays():
    before = """
        program f(%x: f64[%n])
          %unused: f64[%n] = negative %x
          %tail: f64[%n - 1] = view %x[1 + i0]
          set_value %tail[0], 0.0
          return None
    """
    after = before.replace("          %unused: f64[%n] = negative %x\n", "")
    assert_rewrites(eliminate_dead_code, before, after)


def test_a_store_goes_unless_its_array_is_read():
    before = """
        program f()
          %read: f64[3] = empty 3
          %unread: f64[3] = empty 3
          set_value %read, 1.0
          set_value %unread, 2.0
          %first: f64 = get_value %read[0]
          return $0 of %first
    """
    after = """
        program f()
          %read: f64[3] = empty 3
          set_value %read, 1.0
          %first: f64 = get_value %read[0]
          return $0 of %first
    """
    assert_rewrites(eliminate_dead_code, before, after)


def test_a_phi_that_only_feeds_itself_goes():
    before = """
        program f(%n: i64)
          %sum: f64, %product: f64 = loop %n, 0.0, 1.0
            with %i: i64, %s: f64, %p: f64
            %s1: f64 = add %s, 2.0
            %p1: f64 = multiply %p, 2.0
            yield True, %s1, %p1
          return $0 of %product
    """
    after = """
        program f(%n: i64)
          %product: f64 = loop %n, 1.0
            with %i: i64, %p: f64
            %p1: f64 = multiply %p, 2.0
            yield True, %p1
          return $0 of %product
    """
    assert_rewrites(eliminate_dead_code, before, after)


def test_what_may_raise_or_may_not_end_stays():
    program = """
        program f(%go: bool, %a: f64[2, 2])
          check %go else ValueError
          %inverse: f64[2, 2] = pure_call inv($0) of %a, 2 {shapes=[[1, 1]]}
          loop 4611686018427387904
            with %i: i64
            yield %go
          return None
    """
    assert_rewrites(eliminate_dead_code, program)
