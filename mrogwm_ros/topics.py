"""Names of topics, relative to the namespace."""

import re
import unicodedata

ARM_POSE, JOINT_STATES, WRENCH = "arm/pose", "arm/joint_states", "arm/wrench"
TARGET_POSE, JOINT_TRAJECTORY = "arm/target_pose", "arm/joint_trajectory"
# The controller's account of the tip, the same for any arm and any form of command.
TOOL_POSE, TOOL_TARGET = "tool/pose", "tool/target"
KEYPOINTS, PATH, COSTS = "plan/keypoints", "plan/path", "plan/costs"
SCENE_MODEL, GAUSSIANS, MARKERS = "scene/model", "scene/gaussians", "scene/markers"
STATUS, DIAGNOSTICS = "status", "/diagnostics"
DETECTIONS, CLICKED_POINT, REQUEST = "detections", "clicked_point", "goal_request"
# These take a name.
OBJECT_POSE, OBJECT_GOAL, OBJECT_PLAN = "objects/{}/pose", "objects/{}/goal", "plan/objects/{}"
OBJECT_GOAL_POSE, OBJECT_DETECTIONS = "objects/{}/goal_pose", "objects/{}/detections"
COLOUR, DEPTH, MASK = "{}/color/image_raw", "{}/depth/image_raw", "{}/segmentation"
CAMERA_INFO, CAMERA_POSE = "{}/camera_info", "{}/pose"
REPORT = "{}/report"
OBJECT_MASK = "{}/masks/{}"  # a camera's, and an object's


def is_token(name: str) -> bool:
    """Whether it can be one part of a topic's name."""
    return len(name) <= 100 and bool(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*_?", name))


def to_token(name: str) -> str:
    """065-f_cups becomes object_065_f_cups. A name that is legal stays."""
    if is_token(name):
        return name
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.findall("[A-Za-z0-9]+", plain)
    return "_".join(words if words and words[0][0].isalpha() else ["object", *words])
