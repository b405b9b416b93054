"""Names of topics, relative to the namespace, and their quality of service."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

ARM_POSE, JOINT_STATES, TARGET_POSE = "arm/pose", "arm/joint_states", "arm/target_pose"
KEYPOINTS, PATH = "plan/keypoints", "plan/path"
SCENE_MODEL, GAUSSIANS = "scene/model", "scene/gaussians"
STATUS = "status"
# These take a name.
OBJECT_POSE, OBJECT_GOAL, OBJECT_PLAN = "objects/{}/pose", "objects/{}/goal", "plan/objects/{}"
COLOUR, DEPTH, MASK = "{}/color/image_raw", "{}/depth/image_raw", "{}/segmentation"
CAMERA_INFO, CAMERA_POSE = "{}/camera_info", "{}/pose"
REPORT = "{}/report"

RELIABLE = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def sensor(depth: int) -> QoSProfile:
    """A best-effort subscriber hears reliable publishers too; the reverse is not so."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
