"""The names that a background or an object may be given, unless the user has their own."""

_PLACES = """
a kitchen; a kitchen counter; a kitchen sink; a dining table; a living room; a bedroom; a bathroom; a hallway; a
staircase; an office; a classroom; a shop; a restaurant; a bar; a workshop; a garage; a factory; a laboratory; a
hospital room; a church; a stage; a concert hall; a television studio; a dance studio; a plain wall; a doorway; a
carpeted floor; a desk; the inside of a car; a hair salon; a gym; a sports hall; a boxing ring; a gymnastics hall; a
bowling alley; a billiard table; a table tennis table; an ice rink; a swimming pool; a climbing wall; a basketball
court; a tennis court; a baseball field; a football pitch; a cricket pitch; a golf course; a running track; a stadium;
a skate park; a shooting range; an archery range; a riding arena; a trampoline in a garden; a playground; a garden; a
lawn; a park; a field; a forest; a farm; a desert; a mountain; a rock face; snow; a beach; the sea; a lake or river;
underwater; the sky; a street; a road; a car park; a building site; a railway station; a crowd; a dark room
"""
_THINGS = """
a bottle; a jar; a cup; a glass; a bowl; a plate; a pan; a pot; a lid; a kettle; a knife; a spoon; a fork; a spatula;
a chopping board; a sponge; a cloth; a tap; a drawer; a cupboard door; a fridge door; a box; a bag; a packet; a can; a
carton; bread; cheese; meat; an egg; dough; an onion; a potato; a tomato; a carrot; leafy vegetables; fruit; paper; a
book; a pen; a phone; a keyboard; a remote control; scissors; a tool; a brush; a ball; a bat; a racket; a weight; a
gun; a bow; a musical instrument; a toy; clothing; a shoe; a cable
"""

PHRASES = {
    part: [" ".join(phrase.split()) for phrase in text.split(";")]
    for part, text in {"scene": _PLACES, "object": _THINGS}.items()
}
