"""Lists of objects that are run-time data. An object keeps its identity wherever it is held."""

import collections
import dataclasses
import enum
import heapq
import random

import numpy as np

from case import case


class Particle:
    def __init__(self, x):
        self.x, self.force = float(x), 0.0


def particles(count=12):
    return [Particle(k * k) for k in range(count)]


@case(lambda: (particles(),), lambda: (particles(15),))
def pair_loop_over_outside_objects(bodies):
    for p in bodies:
        p.force = 0.0
        for q in bodies:
            if p is not q:
                p.force += 1 / (p.x - q.x)


def with_a_leader(position):
    bodies = particles()
    return bodies, Particle(-1) if position is None else bodies[position]


@case(lambda: with_a_leader(None), lambda: with_a_leader(3), lambda: with_a_leader(5), native=False)
def an_argument_is_also_in_the_list(bodies, leader):
    for p in bodies:
        p.x += leader.x
        leader.force += p is leader
    return leader, max(bodies, key=lambda p: p.x)


@case(lambda: (particles(),))
def fields_are_written_back_after_an_error(bodies):
    for p in bodies:
        p.force = 1 / (p.x - 25)
        bodies[0], bodies[-1] = bodies[-1], bodies[0]


@case(lambda: (np.arange(7.0),), native=False)
def objects_are_made_changed_and_returned(xs):
    bodies = [Particle(x) for x in xs]
    first = bodies[0]
    for p in bodies:
        p.force += first.x - p.x
        first.x += 1
    heavy = [p for p in bodies if p.force > 0.5]
    return bodies, heavy, first


@dataclasses.dataclass
class Person:
    age: int
    state: str = "S"
    days: float = 0.0
    note: object = None


def people(count=14):
    return [Person(20 + k, "SI"[k % 5 == 0], note={"id": k}) for k in range(count)]


@case(lambda: (people(), np.random.default_rng(0)))
def an_epidemic_thins_and_grows_its_list(crowd, rng):
    for day in range(6):
        for person in crowd[:]:
            other = crowd[rng.integers(len(crowd))]
            if person.state == "S" and other.state == "I":
                person.state, person.days = "E", rng.random()
            elif person.state == "E":
                person.state = "I"
            elif person.state == "I" and rng.random() < 0.3:
                crowd.remove(person)
        crowd.append(Person(day))
    return sum(person.state == "I" for person in crowd)


class Job:
    def __init__(self, arrived, work):
        self.arrived, self.work, self.waiting = arrived, work, True


@case(lambda: (np.arange(9.0), np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5])))
def events_in_a_heap_share_their_jobs_with_a_queue(times, work):
    events, queue, done, ticket, busy = [(0.0, 0, "start", None)], [], [], 0, False
    for at, amount in zip(times, work):
        job, ticket = Job(float(at), float(amount)), ticket + 2
        heapq.heappush(events, (job.arrived, ticket, "arrive", job))
        heapq.heappush(events, (job.arrived + 6, ticket + 1, "give up", job))
    while events:
        now, _, kind, job = heapq.heappop(events)
        if kind == "arrive":
            queue.append(job)
        elif kind == "give up" and job.waiting:
            queue.remove(job)
        elif kind == "finish":
            busy = False
            done.append(job)
        if queue and not busy:
            job = min(queue, key=lambda each: each.work)
            queue.remove(job)
            job.waiting, busy, ticket = False, True, ticket + 2
            heapq.heappush(events, (now + job.work, ticket, "finish", job))
    return done


@case(lambda: (particles(),), native=False)
def objects_are_sorted_shuffled_and_sought(bodies):
    random.seed(3)
    chosen = bodies[4]
    random.shuffle(bodies)
    before = bodies.index(chosen)
    bodies[before].force = 2.0
    half = bodies[:6]
    bodies.sort(key=lambda p: -p.x)
    return before, bodies.index(chosen), chosen in half, Particle(0) in half, half


class Body:
    __slots__ = ("mass", "position", "velocity")

    def __init__(self, position, velocity):
        self.position, self.velocity, self.mass = position, velocity, 1


def bodies_on_rows():
    table = np.arange(120.0).reshape(40, 3)
    return [Body(row, np.ones(3) * k) for k, row in enumerate(table)], table


@case(bodies_on_rows)
def array_fields_are_written_in_place_and_rebound(bodies, table):
    for body in bodies:
        body.position += body.velocity * 0.5
        body.velocity = body.velocity - table[0]
        body.mass /= 2
    return table.sum(axis=0)[1], bodies[2].velocity


class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None


@case(lambda: (np.array([5, 2, 8, 1, 9, 3, 7]),))
def a_search_tree_is_built_and_walked(keys):
    root = Node(int(keys[0]))
    for key in keys[1:]:
        node = root
        while True:
            child = node.left if key < node.key else node.right
            if child is None:
                break
            node = child
        if key < node.key:
            node.left = Node(int(key))
        else:
            node.right = Node(int(key))
    order, stack, node = [], [], root
    while stack or node:
        while node:
            stack.append(node)
            node = node.left
        node = stack.pop()
        order.append(node.key)
        node = node.right
    return order, root


def chain(count):
    head = None
    for key in range(count):
        node = Node(key)
        node.right, head = head, node
    return head


@case(lambda: (chain(50),), lambda: (chain(3),), native=False)
def an_outside_linked_list_is_reversed(head):
    before = None
    while head is not None:
        head.right, before, head = before, head, head.right
    return before


class Cell:
    def __init__(self, heat, parent=None):
        self.heat, self.neighbours, self.parent = heat, [], parent
        if parent is not None:
            parent.neighbours.append(self)
            self.neighbours.append(parent)


def ring(count=10):
    cells = [Cell(float(k)) for k in range(count)]
    for k, cell in enumerate(cells):
        cell.neighbours += [cells[k - 1], cells[(k + 1) % count]]
    return cells


@case(lambda: (ring(),), native=False)
def objects_hold_lists_of_each_other(cells):
    for k in range(4):
        cells.append(Cell(0.5, cells[2 * k]))
    for cell in cells:
        cell.flow = sum(other.heat - cell.heat for other in cell.neighbours)
    for cell in cells:
        cell.heat += 0.25 * cell.flow


class Diet(enum.Enum):
    GRASS, MEAT = 1, 2


class Sheep:
    diet = Diet.GRASS

    def __init__(self, world, name):
        self.world, self.name, self.energy = world, name, 3

    def step(self):
        self.energy += int(self.world.rng.integers(3))
        self.world.grass -= 1


class Wolf(Sheep):
    diet = Diet.MEAT

    def step(self):
        self.energy -= 2


class World:
    def __init__(self):
        self.rng, self.grass = np.random.default_rng(1), 100
        self.animals = [(Sheep, Wolf)[k % 3 == 0](self, f"no. {k}") for k in range(30)]


@case(lambda: (World(),), native=False)
def two_classes_share_a_list_and_their_world(world):
    for round_ in range(3):
        for animal in world.animals:
            animal.step()
            if animal.diet is Diet.MEAT and animal.energy < 0:
                print(f"{animal.name} starves")
        world.animals = [animal for animal in world.animals if animal.energy >= 0]
        world.animals.append(Wolf(world, f"cub {round_}"))
    return [animal.name for animal in world.animals if isinstance(animal, Wolf)]


@dataclasses.dataclass
class Score:
    points: int


@case(lambda: ([Score(k) for k in range(10)],), native=False)
def a_printed_object_is_up_to_date(scores):
    for score in scores:
        score.points *= 2
        if score.points > 14:
            print(score, scores[:2])


@dataclasses.dataclass(order=True)
class Task:
    priority: float
    serial: int = dataclasses.field(compare=False)


@case(lambda: ([Task(float(k * 5 % 7), k) for k in range(12)],), native=False)
def objects_are_ordered_by_their_own_methods(tasks):
    ranked = sorted(tasks)
    heapq.heapify(tasks)
    return ranked, heapq.heappop(tasks), Task(2.0, -1) in tasks


@case(lambda: (particles(),), native=False)
def a_list_changes_its_length_while_it_is_looped_over(bodies):
    for p in bodies:
        if p.x % 3:
            bodies.remove(p)  # The next one is skipped.
    for k, p in enumerate(bodies):
        if k % 3 == 0:
            bodies.append(Particle(p.x + 1))
    bodies[:] = [p for p in bodies if p.x > 0]
    bodies[1:3] = bodies[:1]


class Learner:
    def __init__(self, number):
        self.recent, self.met = collections.deque([number], maxlen=3), {number}
        self.values, self.visits = {number: 1.0}, collections.Counter()


@case(lambda: ([Learner(k) for k in range(9)], np.arange(25) * 7 % 11), native=False)
def outside_objects_hold_deques_sets_and_hash_tables(learners, states):
    for step, state in enumerate(states.tolist()):
        one = learners[step * step % len(learners)]
        one.values[state] = one.values.get(state, 0.0) + sum(one.recent)
        one.recent.append(state)
        one.visits[state % 2] += state in one.met
        one.met.add(state)
    return learners[1].recent, learners[4].values


@case(lambda: (np.arange(12) * 7 % 5,), native=False)
def made_objects_hold_deques_and_sets(counters):
    desks = [Learner(k) for k in range(counters.max() + 1)]
    for step, counter in enumerate(counters):
        desks[counter].recent.append(Particle(step))
        desks[counter].met.add(step % 2)
    return [desk.recent for desk in desks], [len(desk.met) for desk in desks]


@case(lambda: (2.0, []), native=False)
def an_object_that_python_keeps_is_the_one_returned(x, log):
    made = Particle(x)
    log.append(made)
    return made
