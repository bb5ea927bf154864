/** Prints the size of a team in an OpenMP library that is loaded through JNI. */
public class Team {
    static native int size();

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        System.out.println(size());
    }
}
